-- The keys of the nodes whose properties or outgoing relationships may differ from the previous
-- version's, so that a copy of that version in Neo4j need not be compared in full.
CREATE TABLE $catalog.changed_nodes AS
WITH rate_periods AS (
    SELECT period_end_date
    FROM (FROM $catalog.period_rates UNION ALL FROM $previous.period_rates)
    GROUP BY period_end_date, currency, per_dollar
    HAVING count(*) = 1
),
renamed_securities AS (
    SELECT _security
    FROM old_securities
    JOIN new_securities USING (_security)
    WHERE old_securities.id <> new_securities.id
),
changed_filings AS (
    SELECT id, fund_id
    FROM (FROM $catalog.filing_index UNION ALL FROM $previous.filing_index)
    GROUP BY id, fund_id, filing_key, content_version, is_latest, is_current
    HAVING count(*) = 1
),
securities AS (
    SELECT id, issuer_id FROM old_securities UNION SELECT id, issuer_id FROM new_securities
)
SELECT 'Fund' AS label, fund_id AS key FROM changed_filings
UNION SELECT 'Filing', id FROM changed_filings
UNION SELECT 'Filing', id FROM $catalog.filing_index SEMI JOIN rate_periods USING (period_end_date)
UNION SELECT 'Filing', id FROM $catalog.filing_index WHERE filing_key IN (
    SELECT filing_key FROM $catalog.all_holders SEMI JOIN renamed_securities USING (_security)
)
UNION SELECT 'Security', id FROM securities
UNION SELECT 'Issuer', issuer_id FROM securities WHERE issuer_id IS NOT NULL
UNION SELECT 'Description', id::TEXT FROM old_descriptions
UNION SELECT 'Description', id::TEXT FROM added_descriptions
UNION SELECT 'Country', code FROM (FROM $catalog.graph."Country" UNION FROM $previous.graph."Country")
UNION SELECT 'Currency', code FROM (FROM $catalog.graph."Currency" UNION FROM $previous.graph."Currency")
UNION SELECT 'Sector', name FROM (FROM $catalog.graph."Sector" UNION FROM $previous.graph."Sector")
