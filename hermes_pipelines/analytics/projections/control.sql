-- The control totals of each filing, computed at load.
SELECT
    filing_id(fund_id, period_end_date) AS filing,
    1 AS filings,
    sum(control_totals.positions) AS positions,
    fsum(value_usd) AS value_usd
FROM filings
LEFT JOIN control_totals USING (filing_key, period_end_date)
GROUP BY fund_id, period_end_date
