WITH by_spelling AS (
    SELECT
        quarter,
        if(sector IS NULL, 'unclassified', 'disputed') AS status,
        unresolved_issuer,
        coalesce(sector, $unclassified) AS sector,
        other_sectors,
        sum(positions) AS positions,
        sum(market_value) AS market_value
    FROM industry_by_filing
    JOIN quarter_view USING (filing_key)
    WHERE unresolved_issuer IS NOT NULL
    GROUP BY ALL
),
by_issuer AS (
    SELECT
        quarter,
        status,
        min(unresolved_issuer) AS issuer,
        sector,
        nullif(flatten(list(string_split(other_sectors, ', '))).list_distinct().list_sort()
            .array_to_string(', '), '') AS other_sectors,
        sum(positions)::BIGINT AS positions,
        dollars(sum(market_value)) AS market_value_usd
    FROM by_spelling
    GROUP BY quarter, status, sector, normalize_company_name(unresolved_issuer)
)
SELECT by_issuer.*, funds_reporting, complete
FROM by_issuer
JOIN quarters USING (quarter)
QUALIFY row_number() OVER (
    PARTITION BY quarter, status ORDER BY abs(market_value_usd) DESC, issuer, sector
) <= $limit
ORDER BY quarter, status DESC, abs(market_value_usd) DESC, issuer, sector
