WITH long_values AS (
    SELECT
        filing_key,
        CASE
            WHEN issuer_type = 'MUN' THEN 'municipal'
            -- Cash and derivatives say nothing about a fund's category.
            WHEN asset_type IN ('STIV', 'RA', 'DCO', 'DCR', 'DE', 'DFE', 'DIR', 'DO') THEN NULL
            WHEN issuer_type = 'RF' THEN 'fund of funds'
            WHEN asset_type IN ('EC', 'EP') THEN 'equity'
            WHEN asset_type IN ('DBT', 'LON', 'SN') OR starts_with(asset_type, 'ABS') THEN 'bond'
            ELSE 'other'
        END AS kind,
        value_usd
    FROM control_totals
    WHERE value_usd > 0 AND kind IS NOT NULL
),
categories AS (
    SELECT
        filing_key,
        CASE
            WHEN fsum(if(kind = 'fund of funds', value_usd, 0)) > 0.5 * fsum(value_usd)
                THEN 'fund of funds'
            WHEN fsum(if(kind = 'municipal', value_usd, 0)) > 0.5 * fsum(value_usd) THEN 'municipal'
            WHEN fsum(if(kind = 'equity', value_usd, 0)) >= 0.8 * fsum(value_usd) THEN 'equity'
            WHEN fsum(if(kind IN ('bond', 'municipal'), value_usd, 0)) >= 0.8 * fsum(value_usd)
                THEN 'bond'
            ELSE 'mixed'
        END AS category
    FROM long_values
    GROUP BY filing_key
),
-- A fund that has sold everything keeps its category for its last redemptions.
filing_categories AS (
    SELECT
        filing_key,
        coalesce(
            last_value(category IGNORE NULLS) OVER (PARTITION BY fund_id ORDER BY period_end_date),
            'mixed'
        ) AS fund_category
    FROM filings
    LEFT JOIN categories USING (filing_key)
)
SELECT * REPLACE (month_name(month) AS month), month AS month_end
FROM compute_monthly_flows(filings)
JOIN filing_categories USING (filing_key)
WHERE coalesce(sales_usd, redemptions_usd) IS NOT NULL
