WITH contracts AS (
    FROM query_table($fund_positions) WHERE filing_key = $fund_filing_key AND is_derivative
)
SELECT
    derivative_type, underlying, direction, put_or_call, expiry_date, notional_usd, value_usd,
    title, asset_type, bought_currency, sold_currency,
    counterparty_name AS counterparty,
    issuer_id(counterparty_lei, counterparty_name) AS counterparty_id
FROM convert_positions(contracts, rates)
