-- Nothing here depends on another filing, so a segment stays valid whatever is loaded later.
CREATE TABLE $segment.filings AS FROM filings;

CREATE TABLE $segment.positions AS
SELECT
    *,
    description_id(holding) AS description_id,
    node_id(holding_security_key(holding)) AS _security
FROM add_loan_ids(measured_positions) AS holding
ORDER BY filing_key;

CREATE TABLE $segment.holders AS
SELECT
    _security, filing_key, period_end_date, description_id, is_derivative, asset_type, units,
    balance, value_usd, fair_value_level
FROM $segment.positions
ORDER BY _security;

CREATE TABLE $segment.filing_rates AS FROM compute_filing_rates('$segment.positions');
