-- The control totals for debt and loans, minus their short positions and derivatives.
WITH parts AS (
    SELECT filing_key, positions, value_usd FROM control_totals WHERE asset_type IN ('DBT', 'LON')
    UNION ALL
    SELECT filing_key, -positions, -market_value_usd FROM debt_by_filing WHERE NOT is_long
)
SELECT sum(positions) AS positions, fsum(value_usd) AS market_value_usd
FROM parts
SEMI JOIN current_filings USING (filing_key)
