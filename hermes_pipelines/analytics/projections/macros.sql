CREATE MACRO filing_id(fund_id, period_end_date) AS fund_id || ':' || period_end_date;

-- Hashes a holding's description. It only has to be stable within one DuckDB version.
CREATE MACRO description_id(holding) AS (
    hash(
        holding.issuer_name, holding.issuer_lei, holding.issuer_type, holding.title, holding.cusip, holding.isin, holding.ticker,
        holding.currency, holding.maturity_date, holding.coupon_kind, holding.coupon_pct, holding.fair_value_level,
        holding.is_paid_in_kind, holding.is_convertible, holding.derivative_type, holding.loan_id
    ) >> 1
)::BIGINT;

CREATE MACRO node_id(key) AS CASE WHEN key IS NOT NULL THEN (hash(key) >> 1)::BIGINT END;

CREATE MACRO is_corporate_holding(holding) AS
    coalesce(holding.issuer_type = 'CORP' AND holding.asset_type IN ('EC', 'EP', 'DBT', 'LON'), false);

-- A description, together with the other columns that decide the attributes of its issuer.
CREATE MACRO variant_id(holding) AS hash(
    holding.description_id, holding.country, holding.is_derivative, is_corporate_holding(holding)
);

CREATE MACRO holding_security_key(holding) AS security_key(
    holding.isin, holding.cusip, holding.issuer_lei, holding.issuer_name, holding.title,
    holding.maturity_date, holding.currency, holding.loan_id
);
