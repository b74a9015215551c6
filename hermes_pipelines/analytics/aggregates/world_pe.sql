WITH totals AS (
    SELECT
        if(grouping(country) = 1, $world, country) AS code,
        count(*) AS companies,
        total(market_cap_usd) AS total_value,
        total(earnings) AS total_earnings,
        ratio(
            total(if(earnings > 0, market_cap_usd, NULL)), total(if(earnings > 0, earnings, NULL))
        ) AS pe_profitable,
        median(if(earnings > 0, market_cap_usd / earnings, NULL)) AS median_pe
    FROM file_lines
    WHERE status = 'counted'
    GROUP BY ROLLUP (country)
)
SELECT
    code AS country,
    NULL AS country_name,
    companies,
    dollars(total_value) AS market_cap_usd,
    dollars(total_earnings) AS earnings_usd,
    CASE
        WHEN total_earnings > 0 AND code NOT IN (FROM unknown_losses)
            THEN ratio(total_value, total_earnings)
    END AS pe,
    pe_profitable,
    median_pe
FROM totals
WHERE code IS NOT NULL
ORDER BY code = $world DESC, total_value DESC, code
