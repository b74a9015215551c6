CREATE MACRO is_long_position(is_derivative, is_short, balance, value_usd) AS
    NOT (is_derivative OR is_short OR coalesce(balance, value_usd, 0) < 0);

CREATE MACRO is_ranked_type(asset_type) AS asset_type IN ('DBT', 'LON');

-- Debt and loans. `is_long` is false for short positions and derivatives.
CREATE VIEW debt AS
SELECT
    *,
    is_long_position(is_derivative, is_short, balance, value_usd) AS is_long,
    security_key(isin, cusip, issuer_lei, issuer_name, title, maturity_date, currency, loan_id)
        AS key
FROM add_loan_ids(holdings)
WHERE is_ranked_type(asset_type);

-- N-PORT has no field for these bond types, so they are detected from the title.
CREATE MACRO inflation_linked_pattern() AS
    'INFLATION|\bINFL\b|\bTIPS\b|\bI/L\b|\bLINKER|(INDEX|CPI).?LINKED|UDIBONO|\bNTN.?B\b';
CREATE MACRO zero_coupon_pattern() AS
    '\bSTRIP(S|PED)?\b|ZERO.?C(OUPO|P)N|\bZCP\b|CAP(ITAL)? APPREC|\bCABS?\b';
CREATE MACRO taxable_pattern() AS 'TAXABLE|\bTXBL\b|BUILD AMER|\bBABS?\b';
CREATE MACRO undrawn_pattern() AS 'UNFUNDED|DELAYED.?DRAW|\bDDTL\b|REVOLV';
CREATE MACRO mandatory_pattern() AS 'MANDATOR|\bMAND\b';
CREATE MACRO perpetual_pattern() AS '\bPERP\b|\bPERPETUAL\s*$';
CREATE MACRO title_matches(title, pattern) AS regexp_matches(title, pattern, 'i');
CREATE MACRO has_bond_type_keyword(title) AS title_matches(title, concat_ws(
    '|', inflation_linked_pattern(), zero_coupon_pattern(), taxable_pattern(),
    undrawn_pattern(), mandatory_pattern(), perpetual_pattern()
));
