-- The tables of an entity layer. The first three are keyed by `_security`, the others by `_issuer`.
CREATE TABLE $layer.securities (
    _security BIGINT, id TEXT, security_key TEXT, isin TEXT, cusip TEXT, title TEXT, ticker TEXT,
    maturity_date DATE, coupon DOUBLE, currency TEXT, _currency BIGINT, issuer_id TEXT,
    _issuer BIGINT, is_derivative BOOLEAN, last_seen DATE, positions BIGINT
);

-- One row per variant. `is_node` marks one variant of each description.
CREATE TABLE $layer.descriptions (
    _security BIGINT, variant UBIGINT, id BIGINT, security_key TEXT, issuer_id TEXT,
    issuer_name TEXT, issuer_lei TEXT, issuer_type TEXT, title TEXT, cusip TEXT, isin TEXT,
    ticker TEXT, currency TEXT, maturity_date DATE, coupon_kind TEXT, coupon_pct DOUBLE,
    fair_value_level TEXT, is_paid_in_kind BOOLEAN, is_convertible BOOLEAN, derivative_type TEXT,
    country TEXT, is_derivative BOOLEAN, is_corporate BOOLEAN, sector TEXT,
    last_seen DATE, positions BIGINT, is_node BOOLEAN
);

CREATE TABLE $layer.description_counts (
    _security BIGINT, variant UBIGINT, period_end_date DATE, positions BIGINT
);

CREATE TABLE $layer.issuers (
    _issuer BIGINT, id TEXT, name TEXT, lei TEXT, issuer_type TEXT, country TEXT, _country BIGINT,
    sector TEXT, _sector BIGINT, last_seen DATE
);

CREATE TABLE $layer.issuer_votes (
    _issuer BIGINT, issuer TEXT, attribute TEXT, choice TEXT, positions BIGINT,
    non_derivative_positions BIGINT
);
