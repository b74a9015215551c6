-- The segment that already has each effective filing; null for a filing that is new or has changed.
CREATE TABLE assignments AS
SELECT filing_versions.*, segment
FROM filing_versions
LEFT JOIN previous_filings USING (filing_key, content_version);

CREATE TABLE added_filings AS
SELECT filing_key, period_end_date FROM assignments WHERE segment IS NULL;

CREATE TABLE removed_filings AS
SELECT filing_key, period_end_date, segment
FROM previous_filings
ANTI JOIN assignments USING (filing_key, content_version);
