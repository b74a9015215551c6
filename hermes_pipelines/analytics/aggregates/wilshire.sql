WITH latest AS (
    SELECT
        "index",
        as_of,
        arg_max(close, "date") AS close,
        max(close) AS peak,
        list_median(arg_max(gap, "date", 30)) AS median_gap,
        coalesce(median_gap <= $max_daily_gap, false) AS daily,
        any_value(growth) FILTER ("date" = as_of AND gap <= $max_closure) AS last_growth,
        -- Sort by date, so that the floating-point sum is deterministic.
        list(ln(growth) ORDER BY "date") FILTER (
            "date" > as_of - INTERVAL 1 YEAR AND gap <= $max_closure
        ) AS returns
    FROM series
    GROUP BY "index", as_of
),
lookbacks AS (
    SELECT
        "index",
        daily,
        unnest(['1m', 'ytd', '1y']) AS span,
        unnest([
            as_of - INTERVAL 1 MONTH,
            date_trunc('year', as_of) - INTERVAL 1 DAY,
            as_of - INTERVAL 1 YEAR
        ])::DATE AS lookback_date,
        -- In a series of month ends, a month before 30 April is 31 March and not 28 February.
        median_gap >= 28 AS by_month
    FROM latest
),
base_dates AS (
    SELECT *, if(by_month, last_day(lookback_date), lookback_date) AS day FROM lookbacks
),
base_closes AS (
    SELECT
        base_dates."index",
        any_value(close) FILTER (span = '1m') AS month_ago,
        any_value(close) FILTER (span = 'ytd') AS year_end,
        any_value(close) FILTER (span = '1y') AS year_ago
    FROM base_dates
    ASOF JOIN series ON series."index" = base_dates."index" AND day >= series."date"
    -- Across a gap between two files, the last close may be years older than the base date.
    WHERE NOT daily OR day - series."date" <= 31
    GROUP BY ALL
)
SELECT
    "index",
    as_of,
    close,
    CASE WHEN daily THEN last_growth - 1 END AS change_1d,
    -- In a quarterly or yearly series, the previous close is far more than a month old.
    CASE WHEN median_gap < 80 THEN close / month_ago - 1 END AS change_1m,
    close / year_end - 1 AS change_ytd,
    close / year_ago - 1 AS change_1y,
    close / peak - 1 AS drawdown,
    CASE WHEN daily AND len(returns) >= 126 THEN list_stddev_samp(returns) * sqrt(252) END
        AS volatility_1y
FROM latest
LEFT JOIN base_closes USING ("index")
ORDER BY "index"
