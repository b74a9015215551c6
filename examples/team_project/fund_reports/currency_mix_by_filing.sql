SELECT
    filing_key,
    coalesce(currency, 'Unknown') AS currency,
    count(*) AS positions,
    total(value_usd) AS market_value
FROM holdings
GROUP BY ALL
