-- The rows whose earnings omit losses: they come mostly from P/Es, and some company has none.
-- In a file that has negative P/Es, a blank does not stand for a loss.
SELECT if(grouping(country) = 1, $world, country) AS code
FROM file_lines
WHERE NOT EXISTS (FROM file_lines WHERE status = 'counted' AND is_from_pe AND earnings < 0)
GROUP BY ROLLUP (country)
HAVING code IS NOT NULL
    AND bool_or(status = 'incomplete' AND market_cap_usd > 0 AND NOT is_repeat)
    AND 2 * total(if(status = 'counted' AND is_from_pe, market_cap_usd, NULL))
        > total(if(status = 'counted', market_cap_usd, NULL))
