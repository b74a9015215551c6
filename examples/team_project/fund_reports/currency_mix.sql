SELECT currency, sum(positions) AS positions, dollars(sum(market_value)) AS market_value_usd
FROM currency_mix_by_filing
SEMI JOIN current_view USING (filing_key)
GROUP BY ALL
ORDER BY market_value_usd DESC, currency
