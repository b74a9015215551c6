-- Checks only the closes that the figures depend on: the last thirteen months, and the peak.
WITH with_peak AS (
    SELECT *, max(close) OVER (PARTITION BY "index") AS peak, close / growth AS previous_close
    FROM series
)
SELECT "index", "date", close, previous_close
FROM with_peak
WHERE gap <= $max_closure
    AND growth NOT BETWEEN 1 / 1.5 AND 1.5
    AND ("date" > as_of - INTERVAL 13 MONTH OR greatest(close, previous_close) > 0.999999 * peak)
ORDER BY ALL
