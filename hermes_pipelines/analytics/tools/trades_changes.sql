CREATE OR REPLACE TABLE position_changes AS
WITH unpaired AS MATERIALIZED (
    SELECT
        paired.*, security.issuer_id, issuer.name AS issuer_name, security.title, security.cusip,
        security.maturity_date, security.coupon, security.currency
    FROM paired_positions AS paired
    JOIN lake.securities AS security ON security._id = paired._security
    LEFT JOIN lake.issuers AS issuer ON issuer._id = security._issuer
    WHERE has_lot <> has_previous_lot
)
FROM merge_identifier_changes(paired_positions, unpaired) JOIN filing_pairs USING (filing_key);

CREATE OR REPLACE TABLE split_candidates AS
SELECT DISTINCT _security, previous_security, period_end_date, previous_period
FROM position_changes AS change
WHERE is_split_candidate(change);

CREATE OR REPLACE TABLE split_factors (
    _security BIGINT, period_end_date DATE, previous_period DATE, split_factor DOUBLE
);

CREATE OR REPLACE VIEW trades AS FROM classify_changes(position_changes, split_factors);
