-- Control totals: the loaded file, minus the excluded lines.
WITH signed AS (
    SELECT
        country,
        1 AS sign,
        market_cap_usd,
        CASE
            WHEN earnings_usd IS NOT NULL THEN earnings_usd
            WHEN eps IS NOT NULL AND price > 0 THEN eps * market_cap_usd / price
            WHEN pe <> 0 THEN market_cap_usd / pe
        END AS earnings
    FROM companies
    WHERE source_id IN (SELECT source_id FROM file_lines)
    UNION ALL
    SELECT country, -1, market_cap_usd, earnings FROM file_lines WHERE status <> 'counted'
)
SELECT
    if(grouping(country) = 1, 'WORLD', country) AS country,
    sum(sign) AS companies,
    dollars(total(sign * market_cap_usd)) AS market_cap_usd,
    dollars(total(sign * earnings)) AS earnings_usd
FROM signed
GROUP BY ROLLUP (signed.country)
HAVING grouping(signed.country) = 1 OR signed.country IS NOT NULL
