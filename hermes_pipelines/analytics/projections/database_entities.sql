-- Choose the attributes of the touched securities and of their issuers. Filers disagree about
-- names, issuers and countries. Each choice uses a total ordering, so that it does not depend on
-- load order.

CREATE TABLE description_totals AS
SELECT variant, max(period_end_date) AS last_seen, sum(positions)::BIGINT AS positions
FROM new_description_counts
GROUP BY variant;

CREATE TABLE known_descriptions AS
FROM (
    SELECT * EXCLUDE (last_seen, positions, is_node) FROM old_descriptions
    UNION ALL BY NAME
    FROM added_descriptions LEFT JOIN matched_sectors USING (variant)
)
JOIN description_totals USING (variant);

CREATE TABLE node_variants AS
SELECT variant
FROM known_descriptions
QUALIFY row_number() OVER (PARTITION BY id ORDER BY last_seen DESC, variant) = 1;

CREATE VIEW new_descriptions AS
SELECT *, variant IN (FROM node_variants) AS is_node FROM known_descriptions;

CREATE TABLE security_ids AS
SELECT
    _security,
    security_key,
    min(isin) AS isin,
    min(cusip) AS cusip,
    bool_and(is_derivative) AS is_derivative,
    max(last_seen) AS last_seen,
    sum(positions)::BIGINT AS positions
FROM known_descriptions
GROUP BY _security, security_key;

-- Descriptions do not name their funds, so the holders are read, but only for the securities with
-- conflicting LEIs.
CREATE TABLE disputed_descriptions AS
WITH with_lei AS (
    SELECT DISTINCT _security, is_derivative, id AS description_id, issuer_lei
    FROM known_descriptions
    SEMI JOIN security_ids USING (_security, is_derivative)
    WHERE issuer_lei IS NOT NULL
)
FROM with_lei
QUALIFY min(issuer_lei) OVER (PARTITION BY _security) <> max(issuer_lei) OVER (PARTITION BY _security);

CREATE TABLE disputed_issuers AS
WITH lei_votes AS (
    SELECT
        _security AS security_key, issuer_lei, issuer_lei AS issuer_id, _fund AS fund_id,
        period_end_date
    FROM $catalog.all_holders
    JOIN disputed_descriptions USING (_security, is_derivative, description_id)
    JOIN $catalog.filing_index USING (filing_key, period_end_date)
)
SELECT security_key AS _security, issuer_id AS majority_lei FROM resolve_security_issuers(lei_votes);

-- A swap may be filed under its underlying's ISIN with the counterparty's name. So if any fund
-- holds the security itself, only those descriptions count: the newest, then the most frequent.
CREATE TABLE new_securities AS
WITH chosen AS (
    SELECT
        _security,
        first_value(title IGNORE NULLS) OVER by_priority AS title,
        first_value(ticker IGNORE NULLS) OVER by_priority AS ticker,
        first_value(maturity_date IGNORE NULLS) OVER by_priority AS maturity_date,
        first_value(coupon_pct IGNORE NULLS) OVER by_priority AS coupon,
        first_value(currency IGNORE NULLS) OVER by_priority AS currency,
        coalesce(
            first_value(issuer_lei IGNORE NULLS) OVER by_priority,
            first_value(issuer_id IGNORE NULLS) OVER by_priority
        ) AS newest_issuer
    FROM known_descriptions
    SEMI JOIN security_ids USING (_security, is_derivative)
    WINDOW by_priority AS (
        PARTITION BY _security
        ORDER BY last_seen DESC, positions DESC, id
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
    QUALIFY row_number() OVER by_priority = 1
)
SELECT
    * EXCLUDE (majority_lei, newest_issuer),
    coalesce(isin, security_key) AS id,
    coalesce(majority_lei, newest_issuer) AS issuer_id,
    node_id(issuer_id) AS _issuer,
    node_id(currency) AS _currency
FROM security_ids
JOIN chosen USING (_security)
LEFT JOIN disputed_issuers USING (_security);

-- Each position in an issuer's securities is one vote. Derivatives vote only on the name, and only
-- as a tie-breaker. Votes are sums, so those of the touched securities are subtracted and added
-- again without reading the issuer's other securities.
CREATE MACRO count_issuer_votes(securities, descriptions, sign) AS TABLE
WITH grouped AS (
    SELECT
        security._issuer, security.issuer_id AS issuer, security.last_seen, is_derivative,
        issuer_name, issuer_lei, issuer_type, country, sector,
        sign * sum(description.positions) AS positions
    FROM query_table(descriptions) AS description
    JOIN query_table(securities) AS security USING (_security, is_derivative)
    WHERE security.issuer_id IS NOT NULL
    GROUP BY ALL
)
SELECT
    _issuer, issuer,
    unnest(['name', 'lei', 'issuer_type', 'country', 'sector', 'last_seen']) AS attribute,
    unnest([
        issuer_name,
        if(issuer_lei = issuer, issuer_lei, NULL),
        if(is_derivative, NULL, issuer_type),
        if(is_derivative, NULL, country),
        sector,
        last_seen::TEXT
    ]) AS choice,
    positions,
    if(is_derivative, 0, positions) AS non_derivative_positions
FROM grouped;

CREATE TABLE touched_issuers AS
SELECT _issuer FROM old_securities WHERE _issuer IS NOT NULL
UNION
SELECT _issuer FROM new_securities WHERE _issuer IS NOT NULL;

CREATE TABLE new_issuer_votes AS
SELECT
    _issuer, issuer, attribute, choice,
    sum(positions)::BIGINT AS positions,
    sum(non_derivative_positions)::BIGINT AS non_derivative_positions
FROM (
    FROM previous_issuer_votes SEMI JOIN touched_issuers USING (_issuer)
    UNION ALL BY NAME
    FROM count_issuer_votes(old_securities, old_descriptions, -1)
    UNION ALL BY NAME
    FROM count_issuer_votes(new_securities, known_descriptions, 1)
)
WHERE choice IS NOT NULL
GROUP BY _issuer, issuer, attribute, choice
HAVING sum(positions) <> 0;

CREATE TABLE new_issuers AS
WITH winners AS (
    FROM new_issuer_votes
    QUALIFY attribute = 'last_seen' OR row_number() OVER (
        PARTITION BY _issuer, attribute
        ORDER BY non_derivative_positions DESC, positions DESC, choice
    ) = 1
)
SELECT *, node_id(country) AS _country, node_id(sector) AS _sector
FROM (
    SELECT
        _issuer,
        issuer AS id,
        max(choice) FILTER (attribute = 'name') AS name,
        max(choice) FILTER (attribute = 'lei') AS lei,
        max(choice) FILTER (attribute = 'issuer_type') AS issuer_type,
        max(choice) FILTER (attribute = 'country') AS country,
        max(choice) FILTER (attribute = 'sector') AS sector,
        (max(choice) FILTER (attribute = 'last_seen'))::DATE AS last_seen
    FROM winners
    GROUP BY _issuer, issuer
);
