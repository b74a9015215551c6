SELECT positions, value_usd FROM uncategorized_derivatives
UNION ALL
SELECT positions, market_value_usd
FROM current_control_totals
WHERE asset_type IN ('DCO', 'DCR', 'DE', 'DFE', 'DIR', 'DO')
