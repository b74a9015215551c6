-- The totals of the filings that were written or removed, read back from the files.
WITH checked AS (
    SELECT filing_key FROM assignments WHERE segment >= $first_new_segment
    UNION
    SELECT filing_key FROM removed_filings
),
by_filing AS (
    SELECT filing_key, count(*) AS positions, fsum(value_usd) AS value_usd
    FROM $catalog.all_positions
    SEMI JOIN checked USING (filing_key)
    WHERE _segment IN ($checked_segments)
    GROUP BY filing_key
)
SELECT
    coalesce(id, 'removed filing ' || filing_key) AS filing,
    1 AS filings,
    by_filing.positions,
    value_usd
FROM by_filing
FULL JOIN (FROM $catalog.filing_index SEMI JOIN checked USING (filing_key)) USING (filing_key)
