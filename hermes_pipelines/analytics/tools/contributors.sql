-- Runs in the aggregate's workspace, where `contributions` has one row per filing.
SELECT
    fund_id,
    period_end_date,
    any_value(accession) FILTER (part_key = filing_key) AS accession,
    any_value(source_name) FILTER (part_key = filing_key) AS source_file,
    any_value(fund_name) AS fund_name,
    any_value(amount) AS value_usd,
    if(count(*) > 1, list_sort(list(coalesce(accession, source_name))), []) AS parts
FROM contributions
JOIN filing_parts USING (filing_key)
JOIN (SELECT filing_key, fund_name FROM filings) USING (filing_key)
GROUP BY fund_id, period_end_date
