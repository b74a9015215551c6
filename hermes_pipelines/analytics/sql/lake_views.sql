-- The views of `Client.connect_lake`, which docs/funds.md describes.
CREATE VIEW filings AS FROM lake.filings;
CREATE VIEW current_filings AS FROM lake.filings WHERE is_current;

CREATE VIEW holdings AS
SELECT
    fund_id,
    fund_name,
    is_current,
    security.id AS security_id,
    security.issuer_id,
    fund_weight(value_usd, net_assets) AS weight,
    holding.* EXCLUDE (_id, _security, _issuer)
FROM lake.positions AS holding
JOIN (SELECT filing_key, fund_id, fund_name, is_current, net_assets FROM lake.filings)
    USING (filing_key)
JOIN lake.securities AS security ON security._id = holding._security;

CREATE VIEW current_holdings AS FROM holdings WHERE is_current;

CREATE VIEW securities AS
SELECT
    id AS security_id, isin, cusip, ticker, title, issuer_id, currency, maturity_date,
    coupon AS coupon_pct, is_derivative
FROM lake.securities;

CREATE VIEW issuers AS
SELECT id AS issuer_id, name, lei, issuer_type, country, sector FROM lake.issuers;

CREATE VIEW monthly_flows AS
SELECT * REPLACE (net_flow_usd::DOUBLE AS net_flow_usd) FROM compute_monthly_flows(filings);

CREATE VIEW monthly_returns AS FROM compute_monthly_returns(filings);
CREATE VIEW exchange_rates AS FROM lake.exchange_rates;
CREATE VIEW fund_tickers AS FROM lake.fund_tickers;
