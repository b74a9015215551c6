-- Uses the quarter view: summing a quarter's periods would double-count a fund that filed for two
-- of them.
SELECT
    quarter,
    asset_type,
    asset_label(asset_type) AS asset_label,
    sum(positions) AS positions,
    dollars(sum(market_value)) AS market_value_usd,
    dollars(sum(notional)) AS gross_notional_usd,
    sum(without_notional) AS positions_without_notional,
    funds_reporting,
    complete
FROM notional_by_filing
JOIN quarter_view USING (filing_key)
JOIN quarters USING (quarter)
GROUP BY quarter, asset_type, funds_reporting, complete
ORDER BY quarter, asset_type
