-- `filings` has two filings of each fund. Splits depend on other funds, so they are applied later.
WITH sides AS (
    SELECT
        filing_key AS stored_key,
        arg_max(filing_key, period_end_date) OVER (PARTITION BY fund_id) AS pair_key
    FROM filings
),
lots AS NOT MATERIALIZED (
    SELECT holding.* REPLACE (pair_key AS filing_key), stored_key <> pair_key AS is_previous
    FROM add_security_hashes(holdings) AS holding
    JOIN sides ON stored_key = holding.filing_key
    WHERE NOT is_derivative
),
paired AS MATERIALIZED (FROM pair_positions(lots)),
unpaired AS MATERIALIZED (
    SELECT *, issuer_id(issuer_lei, issuer_name) AS issuer_id
    FROM (
        SELECT
            filing_key, _security,
            min(issuer_lei) AS issuer_lei, min(issuer_name) AS issuer_name, min(title) AS title,
            min(cusip) AS cusip, min(maturity_date) AS maturity_date, min(coupon_pct) AS coupon,
            min(currency) AS currency, bool_or(is_fund_share(lots)) AS is_fund
        FROM lots
        SEMI JOIN (FROM paired WHERE has_lot <> has_previous_lot) USING (filing_key, _security)
        GROUP BY filing_key, _security
    )
    JOIN (FROM paired WHERE has_lot <> has_previous_lot) USING (filing_key, _security)
)
SELECT
    change.* EXCLUDE (asset_type, previous_security),
    median_ratio,
    exits.issuer_lei,
    exits.issuer_name,
    coalesce(change.asset_type IN ('STIV', 'RA'), false) OR exits.is_fund IS TRUE AS is_excluded
FROM merge_identifier_changes(paired, unpaired) AS change
LEFT JOIN compute_median_changes(paired) USING (filing_key)
LEFT JOIN (FROM unpaired WHERE NOT has_lot) AS exits USING (filing_key, _security)
-- A holder whose balance did not change is evidence against a split.
WHERE change.balance IS DISTINCT FROM change.balance_before OR is_split_candidate(change)
