-- Two issuer keys for each security (by LEI and by name), because only some filers report the LEI.
WITH votes AS (
    SELECT key, lei, sum(position_count) AS vote_count, min(name) AS name
    FROM bond_issuers
    GROUP BY key, lei
),
issuer_names AS (
    SELECT hash(key) AS security, key, arg_max(lei, (vote_count, lei)) AS lei, min(name) AS name
    FROM votes
    GROUP BY key
)
SELECT
    security,
    hash(coalesce(issuer_id(lei, name), key)) AS issuer,
    hash(coalesce(normalized_name(name), key)) AS issuer_name
FROM issuer_names
SEMI JOIN window_lots USING (security)
ORDER BY security
