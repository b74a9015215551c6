WITH own_positions AS (FROM query_table($fund_positions) WHERE filing_key = $fund_filing_key),
own AS MATERIALIZED (FROM compute_long_weights(own_positions)),
other_positions AS (
    FROM stored_holders
    SEMI JOIN own USING (_security)
    WHERE filing_key IN (
        SELECT filing_key FROM filing_lookup WHERE is_current AND fund_id <> $fund_id
    )
)
SELECT *, period_end_date AS as_of
FROM (
    SELECT
        other.filing_key,
        count(*) AS securities,
        -- Rounded, so that the order of equal funds does not depend on the order of addition.
        round(fsum(overlap_weight(own.weight, other.weight)), 14) AS overlap
    FROM compute_long_weights(other_positions) AS other
    JOIN own USING (_security)
    GROUP BY other.filing_key
)
JOIN filing_lookup USING (filing_key)
