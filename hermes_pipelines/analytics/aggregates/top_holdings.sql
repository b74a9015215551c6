-- The three rankings. `ranking` names the table of each row.
WITH issuers AS (FROM issuer_totals WHERE issuer_id IS NOT NULL),
ranked AS MATERIALIZED (
    (
        SELECT 'rows' AS ranking, -dollars(value_usd) AS sort_key, * FROM issuers WHERE sort_key < 0
        ORDER BY sort_key, issuer_id LIMIT $max_issuers
    )
    UNION ALL (
        SELECT 'most_bought', -dollars(traded_usd) AS sort_key, * FROM issuers WHERE sort_key < 0
        ORDER BY sort_key, issuer_id LIMIT $max_traded_issuers
    )
    UNION ALL (
        SELECT 'most_sold', dollars(traded_usd) AS sort_key, * FROM issuers WHERE sort_key < 0
        ORDER BY sort_key, issuer_id LIMIT $max_traded_issuers
    )
),
holders AS (
    SELECT issuer_id, count(*) AS funds, count(previous_period) AS pairs, max(as_of) AS as_of
    FROM (
        SELECT DISTINCT issuer_id, filing_key
        FROM lots
        JOIN (FROM security_issuers SEMI JOIN ranked USING (issuer_id)) USING (_security)
    )
    JOIN (SELECT filing_key, period_end_date AS as_of FROM current_filings) USING (filing_key)
    LEFT JOIN filing_pairs USING (filing_key)
    GROUP BY issuer_id
)
SELECT
    ranking,
    issuer_id,
    issuer,
    coalesce(funds, 0) AS funds,
    dollars(value_usd) AS value_usd,
    dollars(coalesce(traded_usd, if(pairs > 0, 0, NULL))) AS traded_usd,
    as_of
FROM ranked
LEFT JOIN holders USING (issuer_id)
ORDER BY ranking, sort_key, issuer_id
