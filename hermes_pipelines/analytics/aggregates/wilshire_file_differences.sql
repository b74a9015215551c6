-- Pairs of used files whose median difference on their common dates exceeds 1%.
WITH closes AS (
    FROM index_closes JOIN index_files USING ("index", source_id) WHERE used AND close > 0
)
SELECT
    "index",
    first_file.source_id AS first_source_id,
    second_file.source_id AS second_source_id,
    median(abs(first_file.close / second_file.close - 1)) AS median_difference
FROM closes AS first_file
JOIN closes AS second_file USING ("index", "date")
WHERE first_file.precedence < second_file.precedence
GROUP BY ALL
-- A single common date may be an intraday value that the later file corrects.
HAVING median_difference > CASE WHEN count(*) > 1 THEN 0.01 ELSE 0.25 END
ORDER BY ALL
