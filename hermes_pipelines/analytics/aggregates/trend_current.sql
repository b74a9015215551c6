SELECT
    asset_type,
    asset_label(asset_type) AS asset_label,
    count(*) AS funds,
    sum(filed.positions) AS positions,
    dollars(sum(market_value)) AS market_value_usd,
    ratio(sum(market_value), sum(sum(market_value)) OVER ()) AS share,
    dollars(sum(fund_shares)) AS fund_shares_usd,
    max(period_end_date) AS as_of
FROM trend_by_filing AS filed
JOIN current_filings USING (filing_key)
GROUP BY asset_type
ORDER BY asset_type
