-- The id and names of each ranked bond, from the largest holder that reports an ISIN, else from the
-- largest holder.
WITH name_sources AS (
    SELECT security, filing_key
    FROM window_lots
    SEMI JOIN ranked_securities USING (security)
    QUALIFY 1 = rank() OVER (PARTITION BY security ORDER BY has_isin DESC, value_usd DESC)
),
source_debt AS (
    SELECT *, hash(key) AS security
    FROM debt
    SEMI JOIN name_sources USING (filing_key)
    WHERE is_long
)
SELECT DISTINCT ON (security)
    security, coalesce(isin, key) AS security_id, issuer_name AS issuer, title
FROM source_debt
SEMI JOIN name_sources USING (security, filing_key)
ORDER BY security, isin, value_usd DESC, issuer_name, title
