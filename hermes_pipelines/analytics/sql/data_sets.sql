-- Superseded filings count too: a data set lists a fund even if its XML is the effective filing.
CREATE TEMP VIEW data_set_filings WITH (DEFER_BINDING) AS
SELECT source_id, fund_id, period_end_date FROM stored_filings WHERE origin = 'bulk';

-- The SEC data sets with enough funds to stand for the whole market. A data set's regular filings
-- are in its three fullest periods; the other periods hold late filings and amendments.
CREATE TEMP VIEW market_data_sets WITH (DEFER_BINDING) AS
WITH sizes AS (
    SELECT source_id, count(DISTINCT fund_id) AS fund_count
    FROM data_set_filings
    JOIN source_names USING (source_id)
    WHERE is_market_wide
    GROUP BY source_id
),
ranked_periods AS (
    SELECT
        source_id,
        period_end_date,
        row_number() OVER (
            PARTITION BY source_id ORDER BY count(DISTINCT fund_id) DESC, period_end_date DESC
        ) AS fullness_rank
    FROM data_set_filings
    GROUP BY source_id, period_end_date
)
SELECT
    source_id,
    fund_count,
    arg_min(period_end_date, fullness_rank) AS fullest_period,
    min(period_end_date) AS first_regular_period
FROM sizes
JOIN ranked_periods USING (source_id)
WHERE fullness_rank <= 3
GROUP BY source_id, fund_count;
