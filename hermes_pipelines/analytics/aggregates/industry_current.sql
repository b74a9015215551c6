SELECT
    filed.sector,
    sum(filed.positions)::BIGINT AS positions,
    dollars(sum(market_value)) AS market_value_usd,
    ratio(sum(market_value), sum(sum(market_value)) OVER ()) AS share,
    max(period_end_date) AS as_of
FROM classified_by_filing AS filed
JOIN current_filings USING (filing_key)
GROUP BY 1
ORDER BY market_value_usd DESC, sector
