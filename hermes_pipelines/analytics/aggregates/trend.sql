WITH totals AS (
    SELECT
        quarter,
        asset_type,
        count(*) AS funds,
        sum(positions) AS positions,
        sum(market_value) AS market_value,
        sum(fund_shares) AS fund_shares
    FROM trend_by_filing
    JOIN quarter_view USING (filing_key)
    GROUP BY ALL
),
filing_pairs AS (
    SELECT current_quarter.quarter, current_quarter.filing_key AS current_filing, previous_quarter.filing_key AS previous_filing
    FROM quarter_view AS current_quarter
    JOIN quarter_view AS previous_quarter
        ON previous_quarter.fund_id = current_quarter.fund_id AND previous_quarter.quarter_number = current_quarter.quarter_number - 1
),
current_totals AS (
    SELECT quarter, asset_type, sum(market_value) AS current_value
    FROM filing_pairs
    JOIN trend_by_filing ON filing_key = current_filing
    GROUP BY ALL
),
previous_totals AS (
    SELECT quarter, asset_type, sum(market_value) AS previous_value
    FROM filing_pairs
    JOIN trend_by_filing ON filing_key = previous_filing
    GROUP BY ALL
)
SELECT
    quarter,
    asset_type,
    asset_label(asset_type) AS asset_label,
    funds,
    positions,
    dollars(market_value) AS market_value_usd,
    ratio(market_value, sum(market_value) OVER (PARTITION BY quarter)) AS share,
    dollars(fund_shares) AS fund_shares_usd,
    -- Divide by the absolute value, so that the sign gives the direction even for a net short.
    ratio(coalesce(current_value, 0) - previous_value, abs(previous_value)) AS like_for_like_change,
    funds_reporting,
    complete
FROM totals
JOIN quarters USING (quarter)
LEFT JOIN current_totals USING (quarter, asset_type)
LEFT JOIN previous_totals USING (quarter, asset_type)
ORDER BY quarter, asset_type
