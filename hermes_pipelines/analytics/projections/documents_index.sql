-- Every document in result order: fund profiles, largest first, then filing summaries, newest
-- first. `digest` covers all the inputs of the document and of its sort order.
WITH filing_documents AS (
    SELECT
        filing_key, fund_id, period_end_date, net_assets,
        hash(content_version, filing_key IN (FROM current_filing_keys)) AS digest
    FROM filings
    JOIN filing_versions USING (filing_key, period_end_date)
),
documents AS (
    SELECT
        'fund:' || fund_id AS id,
        arg_max(filing_key, period_end_date) AS filing_key,
        NULL::DATE AS sort_date,
        arg_max_null(net_assets, period_end_date) AS net_assets,
        bit_xor(digest) AS digest
    FROM filing_documents
    GROUP BY fund_id
    UNION ALL
    SELECT 'filing:' || filing_id(fund_id, period_end_date), filing_key, period_end_date, net_assets, digest
    FROM filing_documents
)
SELECT
    id,
    filing_key,
    hash(digest, $code_version)::TEXT AS digest,
    row_number() OVER (ORDER BY sort_date DESC NULLS FIRST, net_assets DESC NULLS LAST, id)
        AS sort_index
FROM documents
