SELECT *, [filing_key, previous_filing_key] AS input_keys
FROM list_filing_pairs(filings)
SEMI JOIN current_filings USING (filing_key)
WHERE month_number(period_end_date) - month_number(previous_period) <= $max_gap_months
    AND (SELECT max(month_number(period_end_date)) FROM current_filings) - month_number(period_end_date)
        <= $max_age_months
