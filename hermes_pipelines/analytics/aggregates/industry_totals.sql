SELECT
    quarter,
    sector,
    industry,
    sum(positions)::BIGINT AS positions,
    sum(market_value) AS market_value
FROM classified_by_filing
JOIN quarter_view USING (filing_key)
GROUP BY ALL
