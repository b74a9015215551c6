-- The columns of a filing that depend on other filings or on the load, and those that the graph needs.
CREATE TABLE $catalog.filing_index AS
SELECT
    filing_key, segment, content_version, assignments.positions,
    node_id(fund_id) AS _fund,
    filing_id(fund_id, period_end_date) AS id,
    quarter_name(period_end_date) AS quarter,
    period_end_date = max(period_end_date) OVER (PARTITION BY fund_id) AS is_latest,
    filing_key IN (FROM current_filing_keys) AS is_current,
    fund_id, fund_name, cik, registrant, period_end_date, net_assets, accession, filed_on,
    is_amendment, source_name AS source_file
FROM filings
JOIN assignments USING (filing_key, period_end_date)
LEFT JOIN source_names USING (source_id)
ORDER BY period_end_date, fund_id;

CREATE TABLE $catalog.fund_tickers AS FROM fund_tickers;
