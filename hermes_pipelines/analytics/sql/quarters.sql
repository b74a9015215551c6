-- Each fund's latest effective filing in each calendar quarter.
CREATE TEMP VIEW quarter_view WITH (DEFER_BINDING) AS
SELECT
    quarter_name(period_end_date) AS quarter,
    quarter_number(period_end_date) AS quarter_number,
    fund_id,
    arg_max(filing_key, period_end_date) AS filing_key
FROM filings
GROUP BY ALL;

-- A complete quarter has 80% of the funds of the fullest quarter within a year, both by count and
-- by weight, and 80% as many funds as the nearest market-wide data set.
CREATE TEMP VIEW quarters WITH (DEFER_BINDING) AS
WITH fund_counts AS (
    SELECT quarter, quarter_number, count(*) AS funds_reporting FROM quarter_view GROUP BY ALL
),
spans AS (
    SELECT
        fund_counts.quarter,
        quarter_view.quarter AS compared_quarter,
        quarter_view.fund_id,
        net_assets
    FROM quarter_view
    JOIN filings USING (filing_key)
    JOIN fund_counts ON abs(fund_counts.quarter_number - quarter_view.quarter_number) <= 4
),
-- A fund has one weight for the whole span, so that a market fall leaves a quarter complete.
fund_weights AS (
    SELECT quarter, fund_id, greatest(avg(to_decimal(net_assets)), 0) AS weight
    FROM spans
    GROUP BY ALL
),
span_totals AS (
    SELECT quarter, compared_quarter, count(*) AS fund_count, total(weight) AS total_weight
    FROM spans
    JOIN fund_weights USING (quarter, fund_id)
    GROUP BY ALL
),
coverage AS (
    SELECT
        quarter,
        5 * fund_count >= 4 * max(fund_count) OVER span
            AND 5 * total_weight >= 4 * max(total_weight) OVER span AS covers_span
    FROM span_totals
    WINDOW span AS (PARTITION BY quarter)
    QUALIFY compared_quarter = quarter
),
market_sizes AS (
    SELECT
        quarter,
        first(
            fund_count ORDER BY abs(quarter_number(fullest_period) - quarter_number), fund_count DESC
        ) AS market_fund_count
    FROM fund_counts, market_data_sets
    GROUP BY quarter
)
SELECT
    fund_counts.*,
    covers_span AND 5 * funds_reporting >= 4 * coalesce(market_fund_count, 0) AS complete
FROM fund_counts
JOIN coverage USING (quarter)
LEFT JOIN market_sizes USING (quarter);

-- For monthly figures, such as flows and returns, which a filing states for its last three months.
-- A complete month has 95% of the funds of the fullest month within a year.
CREATE TEMP VIEW months WITH (DEFER_BINDING) AS
WITH fund_counts AS (
    SELECT
        last_day(period_end_date - to_months(month_offset)) AS month,
        count(DISTINCT fund_id) AS funds_reporting
    FROM filings, (VALUES (0), (1), (2)) AS offsets (month_offset)
    GROUP BY ALL
)
SELECT
    *,
    20 * funds_reporting >= 19 * max(funds_reporting) OVER (
        ORDER BY month_number(month) RANGE BETWEEN 12 PRECEDING AND 12 FOLLOWING
    ) AS complete
FROM fund_counts;

CREATE TEMP VIEW quarter_control_totals WITH (DEFER_BINDING) AS
SELECT
    quarter,
    asset_type,
    issuer_type,
    sum(positions) AS positions,
    fsum(value_usd) AS market_value_usd
FROM control_totals
JOIN quarter_view USING (filing_key)
GROUP BY ALL;
