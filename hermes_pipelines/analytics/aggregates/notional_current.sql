SELECT
    asset_type,
    asset_label(asset_type) AS asset_label,
    count(*) AS funds,
    sum(filed.positions) AS positions,
    dollars(sum(market_value)) AS market_value_usd,
    dollars(sum(notional)) AS gross_notional_usd,
    sum(without_notional) AS positions_without_notional,
    max(period_end_date) AS as_of
FROM notional_by_filing AS filed
JOIN current_filings USING (filing_key)
GROUP BY asset_type
ORDER BY asset_type
