-- One merged series per index, with the growth and the gap in days since the previous close.
WITH merged AS (
    SELECT "index", "date", arg_min(close, precedence) AS close
    FROM index_closes
    JOIN index_files USING ("index", source_id)
    WHERE used AND close > 0
    GROUP BY ALL
)
SELECT
    *,
    close / lag(close) OVER history AS growth,
    "date" - lag("date") OVER history AS gap,
    max("date") OVER (PARTITION BY "index") AS as_of
FROM merged
WINDOW history AS (PARTITION BY "index" ORDER BY "date")
