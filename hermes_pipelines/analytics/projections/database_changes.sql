-- `position_changes` has the signed position counts of the added and removed filings.
CREATE TABLE touched_securities AS SELECT DISTINCT _security FROM position_changes;

CREATE TABLE old_securities AS
FROM previous_securities SEMI JOIN touched_securities USING (_security);

CREATE TABLE old_descriptions AS
FROM previous_descriptions SEMI JOIN touched_securities USING (_security);

CREATE TABLE new_description_counts AS
SELECT _security, variant, period_end_date, sum(positions)::BIGINT AS positions
FROM (
    FROM previous_description_counts SEMI JOIN touched_securities USING (_security)
    UNION ALL BY NAME
    FROM position_changes
)
GROUP BY _security, variant, period_end_date
HAVING sum(positions) <> 0;

-- The position from which to read the text of each variant that was not known before.
CREATE TABLE first_positions AS
SELECT min(first_position) AS _id
FROM position_changes
ANTI JOIN old_descriptions USING (variant)
GROUP BY variant;

CREATE TABLE added_descriptions AS
SELECT
    _security,
    variant_id(holding) AS variant,
    description_id AS id,
    holding_security_key(holding) AS security_key,
    issuer_id(issuer_lei, issuer_name) AS issuer_id,
    issuer_name, issuer_lei, issuer_type, title, cusip, isin, ticker, currency, maturity_date,
    coupon_kind, coupon_pct, fair_value_level, is_paid_in_kind, is_convertible, derivative_type,
    country, is_derivative,
    is_corporate_holding(holding) AS is_corporate
FROM (FROM added_positions SEMI JOIN first_positions USING (_id)) AS holding;

CREATE TABLE unmatched_descriptions AS
SELECT variant AS security, isin, cusip, issuer_lei, ticker, country, issuer_name
FROM added_descriptions
WHERE is_corporate AND NOT is_derivative;

CREATE TABLE matched_sectors (variant UBIGINT, sector TEXT);
