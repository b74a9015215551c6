-- name: setup
CREATE MACRO to_date(value) AS strptime(value, '%d-%b-%Y')::DATE;
CREATE VIEW effective_filings AS
SELECT *, to_date(REPORT_DATE) AS period
FROM SUBMISSION JOIN FUND_REPORTED_INFO USING (ACCESSION_NUMBER)
QUALIFY row_number() OVER (
    PARTITION BY SERIES_ID, period ORDER BY to_date(FILING_DATE) DESC, ACCESSION_NUMBER DESC
) = 1;
CREATE VIEW latest_filings AS
FROM effective_filings QUALIFY period = max(period) OVER (PARTITION BY SERIES_ID);

-- name: fund_holdings
SELECT
    coalesce(IDENTIFIER_ISIN, ISSUER_CUSIP) AS security_id, min(ISSUER_NAME), min(ISSUER_TITLE),
    min(ASSET_CAT), sum(BALANCE), sum(CURRENCY_VALUE) AS value_usd, value_usd / min(NET_ASSETS)
FROM FUND_REPORTED_HOLDING
JOIN latest_filings USING (ACCESSION_NUMBER)
LEFT JOIN (FROM IDENTIFIERS WHERE IDENTIFIER_ISIN IS NOT NULL) USING (HOLDING_ID)
WHERE SERIES_ID = $fund AND DERIVATIVE_CAT IS NULL
GROUP BY security_id
ORDER BY value_usd DESC
LIMIT 1000;

-- name: fund_flows
SELECT
    unnest([period - INTERVAL 2 MONTH, period - INTERVAL 1 MONTH, period]) AS month,
    abs(unnest([SALES_FLOW_MON1, SALES_FLOW_MON2, SALES_FLOW_MON3])) AS sales,
    abs(unnest([REINVESTMENT_FLOW_MON1, REINVESTMENT_FLOW_MON2, REINVESTMENT_FLOW_MON3])),
    abs(unnest([REDEMPTION_FLOW_MON1, REDEMPTION_FLOW_MON2, REDEMPTION_FLOW_MON3])) AS redemptions,
    sales - redemptions
FROM effective_filings
WHERE SERIES_ID = $fund
ORDER BY month;

-- name: fund_returns
SELECT
    unnest([period - INTERVAL 2 MONTH, period - INTERVAL 1 MONTH, period]) AS month,
    CLASS_ID,
    unnest([TRY_CAST(MONTHLY_TOTAL_RETURN1 AS DOUBLE), TRY_CAST(MONTHLY_TOTAL_RETURN2 AS DOUBLE),
        TRY_CAST(MONTHLY_TOTAL_RETURN3 AS DOUBLE)])
FROM MONTHLY_TOTAL_RETURN
JOIN effective_filings USING (ACCESSION_NUMBER)
WHERE SERIES_ID = $fund
ORDER BY month, CLASS_ID;

-- name: search
WITH matches AS (
    FROM FUND_REPORTED_HOLDING
    SEMI JOIN latest_filings USING (ACCESSION_NUMBER)
    WHERE DERIVATIVE_CAT IS NULL
        AND (ISSUER_NAME ILIKE '%' || $text || '%' OR ISSUER_TITLE ILIKE '%' || $text || '%')
)
SELECT 'fund', SERIES_ID, SERIES_NAME, NET_ASSETS AS value_usd
FROM latest_filings WHERE SERIES_NAME ILIKE '%' || $text || '%'
UNION ALL
SELECT 'issuer', ISSUER_LEI, min(ISSUER_NAME), sum(CURRENCY_VALUE) FROM matches GROUP BY ISSUER_LEI
UNION ALL
SELECT 'security', ISSUER_CUSIP, min(ISSUER_TITLE), sum(CURRENCY_VALUE)
FROM matches GROUP BY ISSUER_CUSIP
ORDER BY value_usd DESC
LIMIT 1000;

-- name: contributors
SELECT SERIES_ID, SERIES_NAME, period, ACCESSION_NUMBER, sum(CURRENCY_VALUE) AS value_usd
FROM FUND_REPORTED_HOLDING
JOIN latest_filings USING (ACCESSION_NUMBER)
WHERE ASSET_CAT = 'EC'
GROUP BY ALL
ORDER BY value_usd DESC
LIMIT 1000;

-- name: fund_summary
-- This and the following queries do less than the tools: no notionals, trades or look-through.
WITH securities AS (
    SELECT
        period, NET_ASSETS, count(*) AS positions, sum(CURRENCY_VALUE) AS value_usd,
        sum(CURRENCY_VALUE) FILTER (FAIR_VALUE_LEVEL::TEXT = '3') AS level3_usd
    FROM FUND_REPORTED_HOLDING
    JOIN effective_filings USING (ACCESSION_NUMBER)
    WHERE SERIES_ID = $fund
    GROUP BY period, NET_ASSETS, ISSUER_CUSIP
)
SELECT period, sum(positions), sum(level3_usd) / NET_ASSETS, list_sum(max(value_usd, 10)) / NET_ASSETS
FROM securities
GROUP BY period, NET_ASSETS;

-- name: fund_exposure
SELECT ASSET_CAT, sum(CURRENCY_VALUE) AS value_usd, value_usd / min(NET_ASSETS)
FROM FUND_REPORTED_HOLDING
JOIN latest_filings USING (ACCESSION_NUMBER)
WHERE SERIES_ID = $fund
GROUP BY ASSET_CAT
ORDER BY value_usd DESC;

-- name: portfolio_exposure
SELECT ASSET_CAT, sum(CURRENCY_VALUE / NET_ASSETS * ($portfolio::JSON ->> SERIES_ID)::DOUBLE) AS value_usd
FROM FUND_REPORTED_HOLDING
JOIN (FROM latest_filings WHERE SERIES_ID IN json_keys($portfolio::JSON)) USING (ACCESSION_NUMBER)
GROUP BY ASSET_CAT
ORDER BY value_usd DESC;

-- name: holders
SELECT SERIES_ID, SERIES_NAME, period, sum(CURRENCY_VALUE) AS value_usd, value_usd / min(NET_ASSETS)
FROM FUND_REPORTED_HOLDING
JOIN latest_filings USING (ACCESSION_NUMBER)
WHERE ISSUER_CUSIP = $security AND DERIVATIVE_CAT IS NULL
GROUP BY SERIES_ID, SERIES_NAME, period
ORDER BY value_usd DESC
LIMIT 1000;

-- name: valuation_marks
SELECT
    period, SERIES_ID, sum(CURRENCY_VALUE) / sum(BALANCE) AS price,
    median(price) OVER (PARTITION BY period)
FROM FUND_REPORTED_HOLDING
JOIN effective_filings USING (ACCESSION_NUMBER)
WHERE ISSUER_CUSIP = $security AND DERIVATIVE_CAT IS NULL
GROUP BY period, SERIES_ID
ORDER BY period DESC, SERIES_ID
LIMIT 1000;

-- name: fund_overlap
SELECT
    coalesce(IDENTIFIER_ISIN, ISSUER_CUSIP) AS security_id, min(ISSUER_NAME),
    sum(CURRENCY_VALUE / NET_ASSETS) FILTER (SERIES_ID = $fund) AS weight,
    sum(CURRENCY_VALUE / NET_ASSETS) FILTER (SERIES_ID = $other) AS other_weight
FROM FUND_REPORTED_HOLDING
JOIN latest_filings USING (ACCESSION_NUMBER)
LEFT JOIN (FROM IDENTIFIERS WHERE IDENTIFIER_ISIN IS NOT NULL) USING (HOLDING_ID)
WHERE SERIES_ID IN ($fund, $other) AND DERIVATIVE_CAT IS NULL
GROUP BY security_id
HAVING weight > 0 AND other_weight > 0
ORDER BY least(weight, other_weight) DESC
LIMIT 1000;

-- name: similar_funds
WITH weights AS NOT MATERIALIZED (
    SELECT
        SERIES_ID, coalesce(IDENTIFIER_ISIN, ISSUER_CUSIP) AS security_id,
        CURRENCY_VALUE / NET_ASSETS AS weight
    FROM FUND_REPORTED_HOLDING
    JOIN latest_filings USING (ACCESSION_NUMBER)
    LEFT JOIN (FROM IDENTIFIERS WHERE IDENTIFIER_ISIN IS NOT NULL) USING (HOLDING_ID)
    WHERE DERIVATIVE_CAT IS NULL AND CURRENCY_VALUE > 0
)
SELECT other.SERIES_ID, sum(least(own.weight, other.weight)) AS overlap
FROM weights AS other
JOIN (FROM weights WHERE SERIES_ID = $fund) AS own USING (security_id)
WHERE other.SERIES_ID <> $fund
GROUP BY other.SERIES_ID
ORDER BY overlap DESC
LIMIT 1000;
