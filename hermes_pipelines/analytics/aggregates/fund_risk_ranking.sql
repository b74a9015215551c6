WITH outflows AS (
    SELECT filing_key, -sum(net_flow_usd) AS outflow_usd
    FROM compute_monthly_flows(current_filings)
    GROUP BY filing_key
    HAVING count(net_flow_usd) = 3  -- a missing month is not zero
),
amounts AS (
    SELECT
        filing_key, fund_id, fund_name, period_end_date AS as_of, net_assets, without_notional,
        unnest($measures) AS measure,
        generate_subscripts($measures, 1) AS measure_index,
        unnest([notional_usd, borrowings_usd, level3_usd, top10_direct_usd, outflow_usd]::DOUBLE[])
            AS amount
    FROM current_filings
    LEFT JOIN derivative_totals USING (filing_key)
    LEFT JOIN security_totals USING (filing_key)
    LEFT JOIN outflows USING (filing_key)
)
SELECT
    measure,
    row_number() OVER (
        PARTITION BY measure ORDER BY fund_weight(dollars(amount), net_assets) DESC, fund_id
    ) AS rank,
    fund_id,
    fund_name,
    as_of,
    fund_weight(dollars(amount), net_assets) AS value,
    dollars(amount) AS amount_usd,
    net_assets,
    if(measure_index = 1, without_notional, NULL) AS positions_without_notional
FROM amounts
WHERE dollars(amount) > 0
QUALIFY rank <= $max_rank
ORDER BY measure_index, rank
