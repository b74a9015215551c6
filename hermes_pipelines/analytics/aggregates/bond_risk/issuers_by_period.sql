SELECT
    key,
    issuer_lei AS lei,
    count(*) AS position_count,
    min(issuer_name) AS name
FROM debt
WHERE is_long
GROUP BY key, lei
