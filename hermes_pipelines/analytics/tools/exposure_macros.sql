-- One macro per value of `by`. `held` has stored positions with `scale`, the fraction of each
-- position to count. Each macro returns `key`, `label` and `value_usd`.

CREATE MACRO compute_asset_type_exposure(held) AS TABLE
SELECT
    asset_type AS key,
    coalesce(asset_label(asset_type), 'Unknown') AS label,
    total(value_usd * scale) AS value_usd
FROM query_table(held)
GROUP BY asset_type;

CREATE MACRO sum_by_issuer(held) AS TABLE
SELECT issuer.id, issuer.name, issuer.sector, value_usd
FROM (
    SELECT _issuer, total(value_usd) AS value_usd
    FROM (
        SELECT _security, fsum(value_usd * scale) AS value_usd
        FROM query_table(held)
        WHERE NOT is_derivative
        GROUP BY _security
    )
    JOIN lake.securities ON _id = _security
    GROUP BY _issuer
)
LEFT JOIN lake.issuers AS issuer ON issuer._id = _issuer;

CREATE MACRO compute_issuer_exposure(held) AS TABLE
SELECT id AS key, coalesce(name, id, 'Unknown') AS label, value_usd FROM sum_by_issuer(held);

CREATE MACRO compute_sector_exposure(held) AS TABLE
SELECT coalesce(sector, 'Unclassified') AS key, key AS label, sum(value_usd) AS value_usd
FROM sum_by_issuer(held)
GROUP BY key;

CREATE MACRO compute_country_exposure(held) AS TABLE
SELECT key, coalesce(name, key, 'Unknown') AS label, value_usd
FROM (
    SELECT country AS key, total(value_usd * scale) AS value_usd
    FROM query_table(held)
    WHERE NOT is_derivative
    GROUP BY country
)
LEFT JOIN lake.countries ON code = key;

CREATE MACRO compute_currency_exposure(held) AS TABLE
WITH amounts AS (
    SELECT
        is_derivative,
        unnest(if(is_derivative, [bought_currency, sold_currency], [currency])) AS key,
        unnest(if(is_derivative, [bought_usd, -sold_usd], [value_usd])) * scale AS amount
    FROM convert_positions(held, rates)
    WHERE NOT is_derivative
        OR (is_held_directly AND coalesce(bought_currency, sold_currency) IS NOT NULL)
)
SELECT key, coalesce(name, key, 'Unknown') AS label, value_usd, legs_without_rate
FROM (
    SELECT
        key,
        total(amount) AS value_usd,
        count(*) FILTER (is_derivative AND amount IS NULL) AS legs_without_rate
    FROM amounts
    GROUP BY key
)
LEFT JOIN lake.currencies ON code = key;

CREATE MACRO compute_counterparty_exposure(held) AS TABLE
WITH scaled AS (
    SELECT * REPLACE (value_usd * scale AS value_usd, notional_usd * abs(scale) AS notional_usd)
    FROM convert_positions(held, rates)
)
SELECT
    counterparty_id AS key,
    coalesce(most_common(counterparty), counterparty_id, 'Unknown') AS label,
    sum(value_usd) AS value_usd,
    sum(notional_usd) AS notional_usd,
    sum(positions_without_notional) AS positions_without_notional
FROM summarize_counterparties(scaled)
GROUP BY counterparty_id;

CREATE TABLE exposures (
    key TEXT, label TEXT, value_usd DOUBLE, notional_usd DOUBLE, positions_without_notional BIGINT,
    legs_without_rate BIGINT
);
