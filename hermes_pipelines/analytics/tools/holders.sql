WITH held AS (
    SELECT
        filing_key,
        previous_period AS previous_as_of,
        count(*) FILTER (has_lot) AS securities,
        sum_lots(value_usd) AS value_usd,
        if(previous_period IS NULL, NULL, sum_lots(traded_usd)) AS traded_usd
    FROM trades
    SEMI JOIN requested_securities USING (_security)
    GROUP BY filing_key, previous_period
    HAVING securities > 0
)
SELECT *, period_end_date AS as_of, fund_weight(value_usd, net_assets) AS weight
FROM held
JOIN filing_lookup USING (filing_key)
