-- One row per filing that has positions.
WITH by_type AS (
    SELECT filing_key, asset_type, count(*) AS positions, total(value_usd) AS value_usd
    FROM holdings
    GROUP BY ALL
),
totals AS (
    SELECT
        filing_key,
        sum(positions)::BIGINT AS positions,
        dollars(sum(value_usd)) AS market_value_usd,
        list(
            {
                'asset_type': asset_type,
                'label': asset_label(asset_type),
                'positions': positions,
                'market_value_usd': dollars(value_usd)
            }
            ORDER BY value_usd DESC, asset_type
        ) AS asset_types
    FROM by_type
    GROUP BY filing_key
),
-- On a derivative the name is often the counterparty's.
eligible AS NOT MATERIALIZED (
    FROM holdings WHERE NOT is_derivative AND value_usd IS NOT NULL
),
-- Finding the tenth-largest value first avoids sorting the text columns of every holding.
thresholds AS (
    SELECT filing_key, max(value_usd, 10)[-1] AS min_top_value FROM eligible GROUP BY filing_key
),
largest AS (
    SELECT
        filing_key,
        max(
            {
                'market_value_usd': value_usd,
                'issuer': issuer_name,
                'title': title,
                'isin': isin,
                'cusip': cusip,
                'asset_type': asset_type
            },
            10
        ) AS top_positions
    FROM eligible
    JOIN thresholds USING (filing_key)
    WHERE value_usd >= min_top_value
    GROUP BY filing_key
)
FROM totals LEFT JOIN largest USING (filing_key)
