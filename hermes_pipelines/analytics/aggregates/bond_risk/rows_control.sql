-- The fund count and market value of each published bond, recomputed from its published id.
WITH ids AS (
    SELECT
        security_id,
        hash(if(
            length(security_id) = 12,
            security_key(security_id, NULL, NULL, NULL, NULL, NULL, NULL),
            security_id
        )) AS security
    FROM published
)
SELECT security_id, count(DISTINCT filing_key) AS funds, fsum(value_usd) AS market_value_usd
FROM window_lots
JOIN ids USING (security)
GROUP BY security_id
