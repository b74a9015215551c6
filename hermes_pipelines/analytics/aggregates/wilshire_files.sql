-- Which files are used for each index, and their precedence on common dates. Depends only on file
-- content, not on load order.
WITH gaps AS (
    SELECT *, "date" - lag("date") OVER (PARTITION BY "index", source_id ORDER BY "date") AS gap
    FROM index_closes
    WHERE close > 0
),
files AS (
    SELECT
        "index",
        source_id,
        min("date") AS first_date,
        max("date") AS last_date,
        count(*) AS closes,
        median(gap) <= $max_daily_gap AS daily  -- null for a single close
    FROM gaps
    GROUP BY ALL
),
ranked AS (
    SELECT
        *,
        coalesce(bool_or(daily) OVER (PARTITION BY "index"), true) AS index_is_daily,
        row_number() OVER (
            PARTITION BY "index" ORDER BY daily IS NULL, last_date DESC, closes DESC, source_id
        ) AS precedence
    FROM files
)
SELECT
    * EXCLUDE (index_is_daily),
    -- A monthly figure may be an average, so a monthly file is never merged with another file.
    CASE WHEN index_is_daily THEN daily IS NOT false ELSE precedence = 1 END AS used
FROM ranked
