WITH held AS (
    SELECT
        _security, filing_key,
        if(min(units) = max(units), min(units), NULL) AS units,
        sum_lots(signed_balance(balance, value_usd)) AS balance,
        sum_lots(value_usd) AS value_usd,
        -- Gross amounts, so that a long and a short lot do not cancel.
        fsum(abs(value_usd)) FILTER (balance <> 0)
            / nullif(fsum(abs(balance)) FILTER (value_usd IS NOT NULL), 0) AS usd_per_unit,
        max(fair_value_level) AS fair_value_level
    FROM lake.holders
    WHERE _security IN getvariable('marked_securities') AND NOT is_derivative
    GROUP BY _security, filing_key
),
priced AS (
    SELECT
        held.*, filing.fund_id, filing.fund_name, filing.period_end_date, security.title,
        security.id AS security_id,
        CASE
            WHEN units <> 'PA' THEN usd_per_unit
            WHEN units = 'PA' THEN 100 * usd_per_unit * if(security.currency = 'USD', 1, per_dollar)
        END AS price
    FROM held
    JOIN filing_lookup AS filing USING (filing_key)
    JOIN lake.securities AS security ON security._id = _security
    LEFT JOIN lake.exchange_rates AS rate
        ON rate.period_end_date = filing.period_end_date AND rate.currency = security.currency
)
SELECT
    *,
    median(price) OVER (PARTITION BY _security, period_end_date, units) AS median_price,
    ratio(price, median_price) - 1 AS deviation
FROM priced
