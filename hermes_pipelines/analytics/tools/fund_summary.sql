WITH fund_positions AS NOT MATERIALIZED (
    FROM query_table($positions_tables) WHERE filing_key IN $filing_keys
),
contracts AS (FROM fund_positions WHERE is_derivative),
derivatives AS (FROM convert_positions(contracts, rates))
SELECT
    period_end_date, net_assets, total_assets, borrowings_usd, positions, accession, source_file,
    coalesce(is_final, false) AS is_final,
    coalesce(notional_usd, 0) AS derivative_notional_usd,
    coalesce(without_notional, 0) AS positions_without_notional,
    fund_weight(derivative_notional_usd, net_assets) AS derivative_leverage,
    list_sum(list_transform(interest_rate_risk, lambda risk: risk.dv01_usd)) AS dv01_usd,
    fund_weight(abs(dv01_usd) * 10000, net_assets) AS duration_years,
    coalesce(summary.on_loan_usd, 0) AS on_loan_usd,
    fund_weight(coalesce(level3_usd, 0), net_assets) AS level3_weight,
    fund_weight(coalesce(restricted_usd, 0), net_assets) AS restricted_weight,
    fund_weight(coalesce(top10_usd, 0), net_assets) AS top10_weight
FROM lake.filings
LEFT JOIN summarize_positions(fund_positions) AS summary USING (filing_key)
LEFT JOIN summarize_derivatives(derivatives) USING (filing_key)
WHERE fund_id = $fund_id
