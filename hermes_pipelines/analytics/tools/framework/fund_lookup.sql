-- Small in-memory copies, so that finding a filing does not read every segment of the database.
CREATE TABLE filing_lookup AS
SELECT
    fund_id, fund_name, series_lei, period_end_date, filing_key, net_assets, accession,
    source_file, is_latest, is_current, positions_table
FROM lake.filings
JOIN lake.filing_tables USING (filing_key)
ORDER BY fund_id, period_end_date;

-- Every identifier of each loaded fund, in upper case.
CREATE TABLE fund_identifiers AS
WITH class_ids AS (SELECT DISTINCT unnest(class_ids) AS identifier, fund_id FROM lake.filings)
SELECT upper(fund_id) AS identifier, fund_id FROM filing_lookup
UNION
SELECT series_lei, fund_id FROM filing_lookup WHERE series_lei IS NOT NULL
UNION
FROM class_ids
UNION
SELECT unnest([class_id, ticker]), series_id
FROM lake.fund_tickers
WHERE series_id IN (SELECT fund_id FROM filing_lookup)
ORDER BY identifier;
