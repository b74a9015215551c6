SELECT
    filing_key,
    sector,
    industry,
    other_sectors,
    unresolved_issuer,
    count(*) AS positions,
    total(value_usd) AS market_value
FROM corporate
JOIN sector_matches USING (description_hash)
GROUP BY ALL
