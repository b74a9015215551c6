-- The same measures under three groupings. `ranking` names the grouping of each row.
WITH largest_issuers AS (
    SELECT issuer_id
    FROM current_positions
    WHERE issuer_id IS NOT NULL
    GROUP BY issuer_id
    ORDER BY total(value_usd) DESC, issuer_id
    LIMIT 25
),
by_filing AS (
    SELECT
        filing_key,
        period_end_date,
        state,
        bucket_start_years,
        count(*) AS positions,
        total(value_usd) AS market_value
    FROM current_positions
    GROUP BY ALL
),
grouped AS (
    SELECT
        if(grouping(state) = 0, 'by_state', 'by_maturity') AS ranking,
        state,
        bucket_start_years,
        count(DISTINCT filing_key) AS funds,
        sum(positions) AS positions,
        sum(market_value) AS market_value,
        max(period_end_date) AS as_of
    FROM by_filing
    GROUP BY GROUPING SETS (state, bucket_start_years)
    UNION ALL BY NAME
    SELECT
        'top_issuers' AS ranking,
        issuer_id,
        first(issuer_name ORDER BY value_usd DESC, issuer_name) AS issuer,
        count(DISTINCT filing_key) AS funds,
        count(*) AS positions,
        total(value_usd) AS market_value,
        max(period_end_date) AS as_of
    FROM current_positions
    SEMI JOIN largest_issuers USING (issuer_id)
    GROUP BY issuer_id
)
SELECT
    ranking,
    state,
    maturity_label(bucket_start_years) AS maturity,
    issuer_id,
    issuer,
    funds,
    positions,
    dollars(market_value) AS market_value_usd,
    ratio(market_value, (SELECT sum(market_value) FROM by_filing)) AS share,
    as_of
FROM grouped
ORDER BY ranking, bucket_start_years NULLS LAST, market_value DESC, state, issuer_id
