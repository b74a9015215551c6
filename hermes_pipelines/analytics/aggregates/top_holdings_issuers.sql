CREATE VIEW changes AS
FROM position_changes
JOIN (SELECT filing_key, fund_id, period_end_date, previous_period FROM filing_pairs) USING (filing_key);

CREATE TABLE split_factors AS
WITH voters AS (
    FROM select_split_voters(changes)
    JOIN (SELECT DISTINCT filing_key, median_ratio FROM position_changes) USING (filing_key)
)
FROM infer_split_factors(voters);

CREATE VIEW trades AS
FROM classify_changes(changes, split_factors)
ANTI JOIN (FROM lots WHERE exclusion = 'fund_share') USING (filing_key, _security)
WHERE NOT is_excluded;

-- An exit names its issuer too, since no fund may hold that security any more.
CREATE VIEW named_lots AS
SELECT filing_key, _security, issuer_lei, issuer_name, value_usd FROM lots WHERE exclusion IS NULL
UNION ALL
SELECT filing_key, _security, issuer_lei, issuer_name, NULL
FROM position_changes
WHERE NOT has_lot AND NOT is_excluded;

-- Millions of rows are added with compensated sums, which cost much less than decimals.
CREATE TABLE security_names AS
WITH grouped AS MATERIALIZED (
    SELECT _security, issuer_lei, issuer_name, count(*) AS positions, fsum(value_usd) AS value_usd
    FROM named_lots
    GROUP BY _security, issuer_lei, issuer_name
)
SELECT grouped.*, coalesce(issuer_lei, normalized) AS issuer_id
FROM grouped
LEFT JOIN (
    SELECT issuer_name, normalized_name(issuer_name) AS normalized
    FROM (SELECT DISTINCT issuer_name FROM grouped WHERE issuer_lei IS NULL)
) USING (issuer_name);

-- Only the few securities whose filers disagree need a vote by fund.
CREATE TABLE security_issuers AS
WITH claimed AS MATERIALIZED (
    SELECT
        _security,
        coalesce(min(issuer_lei), min(issuer_id)) AS first_id,
        coalesce(max(issuer_lei), max(issuer_id)) AS last_id
    FROM security_names
    GROUP BY _security
),
votes AS (
    SELECT
        _security AS security_key, issuer_lei, issuer_id(issuer_lei, issuer_name) AS issuer_id,
        fund_id, period_end_date
    FROM named_lots
    SEMI JOIN (FROM claimed WHERE first_id <> last_id) USING (_security)
    JOIN current_filings USING (filing_key)
)
SELECT _security, coalesce(issuer_id, first_id) AS issuer_id
FROM claimed
LEFT JOIN resolve_security_issuers(votes) ON security_key = _security;

CREATE TABLE issuer_totals AS
WITH by_name AS (
    SELECT
        security_issuers.issuer_id, issuer_name, sum(positions) AS positions,
        fsum(value_usd) AS value_usd
    FROM security_names
    JOIN security_issuers USING (_security)
    GROUP BY ALL
),
traded AS (
    SELECT issuer_id, fsum(traded_usd) AS traded_usd
    FROM trades
    JOIN security_issuers USING (_security)
    GROUP BY issuer_id
)
FROM (
    SELECT
        issuer_id,
        coalesce(arg_min(issuer_name, (-positions, issuer_name)), issuer_id) AS issuer,
        coalesce(fsum(value_usd), 0) AS value_usd
    FROM by_name
    GROUP BY issuer_id
)
LEFT JOIN traded USING (issuer_id);

CREATE VIEW issuer_amounts AS
FROM (
    SELECT filing_key, _security, value_usd FROM lots WHERE exclusion IS NULL
    UNION ALL BY NAME
    SELECT filing_key, _security, traded_usd FROM trades WHERE action IS NOT NULL
)
JOIN security_issuers USING (_security);
