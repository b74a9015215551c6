-- Names and titles repeat across funds, so each is parsed once, with a list of its positions.
WITH municipal AS (
    SELECT *, years_to_maturity(period_end_date, maturity_date) AS years
    FROM holdings
    WHERE issuer_type = 'MUN' AND asset_type IN ('DBT', 'STIV')
),
bonds AS (
    SELECT
        period_end_date,
        security_key(isin, cusip, issuer_lei, issuer_name, title, maturity_date, currency)
            AS security_key,
        issuer_lei,
        issuer_name,
        title,
        CASE
            WHEN years < 1 THEN 0
            WHEN years < 3 THEN 1
            WHEN years < 5 THEN 3
            WHEN years < 10 THEN 5
            WHEN years < 20 THEN 10
            WHEN years >= 20 THEN 20
        END AS bucket_start_years,
        list({filing_key: filing_key, value_usd: value_usd}) AS lots
    FROM municipal
    GROUP BY ALL
)
SELECT
    period_end_date,
    security_key,
    issuer_lei,
    issuer_id(issuer_lei, issuer_name) AS issuer_id,
    issuer_name,
    -- Masking coupons and dates reduces an issuer's many bonds to a few descriptions to infer a
    -- state from.
    concat(issuer_name, '|', regexp_replace(title, '[0-9][0-9./%-]*', '0', 'g')) AS description,
    hash(description) AS description_hash,
    bucket_start_years,
    unnest(lots, recursive := true)
FROM bonds
