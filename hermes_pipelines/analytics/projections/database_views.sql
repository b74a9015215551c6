-- The public schemas. The views are stored in the catalog file, so they use no macro of the
-- workspace, and name the catalog's other relations by schema.
CREATE SCHEMA $catalog.lake;
CREATE SCHEMA $catalog.graph;

CREATE VIEW $catalog.lake.filings AS
SELECT all_filings.* EXCLUDE (_id, _segment), source_file, is_latest, is_current
FROM main.all_filings
JOIN main.filing_index USING (filing_key);

CREATE VIEW $catalog.lake.exchange_rates AS FROM main.period_rates;

CREATE VIEW $catalog.lake.fund_tickers AS FROM main.fund_tickers;

CREATE TABLE $catalog.lake.countries AS FROM country_names;

CREATE TABLE $catalog.lake.currencies AS FROM currency_names;

CREATE VIEW $catalog.lake.securities AS
SELECT _security AS _id, * EXCLUDE (_security, _currency) FROM main.all_securities;

CREATE VIEW $catalog.lake.issuers AS
SELECT _issuer AS _id, * EXCLUDE (_issuer, _country, _sector) FROM main.all_issuers;

CREATE VIEW $catalog.lake.holders AS
SELECT * EXCLUDE (_id, _segment, description_id) FROM main.all_holders;

-- Rates and issuers depend on other filings, so they are joined when a query runs.
CREATE TABLE $catalog.rate_maps AS FROM build_rate_map('$catalog.period_rates');

CREATE VIEW $catalog.converted_positions AS
WITH stored AS (FROM main.all_positions), rates AS NOT MATERIALIZED (FROM main.rate_maps)
SELECT * EXCLUDE (_segment) FROM main.convert_positions(stored, rates);

-- The right side is grouped by its key, which lets DuckDB drop the join if `_issuer` is unused.
CREATE VIEW $catalog.lake.positions AS
SELECT holding.* EXCLUDE (description_id, loan_id), _issuer
FROM main.converted_positions AS holding
LEFT JOIN (
    SELECT _security, any_value(_issuer) AS _issuer FROM main.all_securities GROUP BY _security
) AS security ON security._security = holding._security;

CREATE MACRO $catalog.is_in_graph(day) AS $graph_condition;

CREATE VIEW $catalog.graph_filings AS FROM main.filing_index WHERE main.is_in_graph(period_end_date);
CREATE VIEW $catalog.graph_securities AS FROM main.all_securities WHERE main.is_in_graph(last_seen);
CREATE VIEW $catalog.graph_issuers AS FROM main.all_issuers WHERE main.is_in_graph(last_seen);

CREATE TABLE $catalog.graph."Fund" AS
SELECT _fund AS _id, fund_id AS id, fund_name AS name, cik, registrant
FROM $catalog.graph_filings
WHERE is_latest;

CREATE VIEW $catalog.graph."Filing" AS
SELECT
    filing_key AS _id, id, period_end_date, quarter, net_assets, is_latest, is_current, accession,
    filed_on, is_amendment
FROM main.graph_filings;

CREATE VIEW $catalog.graph."Security" AS
SELECT _security AS _id, id, title, cusip, isin, maturity_date, coupon, ticker
FROM main.graph_securities;

CREATE VIEW $catalog.graph."Issuer" AS
SELECT _issuer AS _id, id, name, lei, issuer_type FROM main.graph_issuers;

CREATE TABLE $catalog.graph."Country" AS
SELECT _country AS _id, country AS code, coalesce(country_names.name, country) AS name
FROM (SELECT DISTINCT _country, country FROM $catalog.graph_issuers WHERE country IS NOT NULL)
LEFT JOIN country_names ON country_names.code = country;

CREATE TABLE $catalog.graph."Currency" AS
SELECT node_id(currency) AS _id, currency AS code
FROM (SELECT DISTINCT currency FROM $catalog.graph_securities WHERE currency IS NOT NULL);

CREATE TABLE $catalog.graph."Sector" AS
SELECT DISTINCT _sector AS _id, sector AS name FROM $catalog.graph_issuers WHERE sector IS NOT NULL;

CREATE VIEW $catalog.graph."Description" AS
SELECT
    id AS _id, id, issuer_name, issuer_lei, issuer_type, title, cusip, isin, ticker, currency,
    maturity_date, coupon_kind, coupon_pct, fair_value_level, is_paid_in_kind, is_convertible,
    derivative_type
FROM main.all_descriptions
WHERE is_node AND main.is_in_graph(last_seen);

CREATE VIEW $catalog.graph."FILED" AS
SELECT filing_key AS _id, _fund AS _source, filing_key AS _target FROM main.graph_filings;

CREATE VIEW $catalog.graph."HOLDS" AS
SELECT
    _id, filing_key AS _source, _security AS _target, value_usd, notional_usd, balance, units,
    asset_type, country, is_derivative, is_short, is_default, in_arrears, exchange_rate, currency,
    if(is_held_directly, bought_currency, NULL) AS bought_currency, bought_usd,
    if(is_held_directly, sold_currency, NULL) AS sold_currency, sold_usd,
    description_id
FROM main.converted_positions
WHERE main.is_in_graph(period_end_date);

CREATE VIEW $catalog.graph."ISSUED_BY" AS
SELECT _security AS _id, _security AS _source, _issuer AS _target
FROM main.graph_securities
WHERE _issuer IS NOT NULL;

CREATE VIEW $catalog.graph."DENOMINATED_IN" AS
SELECT _security AS _id, _security AS _source, _currency AS _target
FROM main.graph_securities
WHERE _currency IS NOT NULL;

CREATE VIEW $catalog.graph."IN_COUNTRY" AS
SELECT _issuer AS _id, _issuer AS _source, _country AS _target
FROM main.graph_issuers
WHERE _country IS NOT NULL;

CREATE VIEW $catalog.graph."IN_SECTOR" AS
SELECT _issuer AS _id, _issuer AS _source, _sector AS _target
FROM main.graph_issuers
WHERE _sector IS NOT NULL;
