SELECT
    filing_key,
    is_long_position(is_derivative, is_short, balance, value_usd) AS is_long,
    count(*) AS positions,
    fsum(value_usd) AS market_value_usd
FROM holdings
WHERE is_ranked_type(asset_type)
GROUP BY ALL
