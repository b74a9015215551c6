-- Every line of every company file, with its earnings and whether it is counted.
WITH with_earnings AS (
    SELECT
        *,
        eps * market_cap_usd / if(price > 0, price, NULL) AS earnings_from_eps,
        coalesce(earnings_usd, earnings_from_eps, market_cap_usd / nullif(pe, 0)) AS earnings,
        coalesce(market_cap_usd > 0 AND earnings IS NOT NULL, false) AS is_complete,
        -- After a reverse split, or for a depositary receipt, EPS and price refer to different
        -- shares. Real losses reach a higher multiple of the market value than real profits do.
        is_complete AND earnings_usd IS NULL
            AND earnings / market_cap_usd NOT BETWEEN -10 AND 3 AS is_out_of_scale,
        normalize_company_name(name) AS company_key,
        regexp_replace(upper(ticker), '[-./ ][ABC]$', '') AS ticker_root,
        row_number() OVER (
            ORDER BY is_complete DESC, is_out_of_scale, market_cap_usd DESC, earnings DESC,
                country, name, ticker
        ) AS priority
    FROM companies
),
-- Files give each share class and listing the whole company's value, so only the largest is
-- counted. Lines with one name but different CIKs or LEIs are different companies, as are lines
-- with one ticker whose names start with different words.
with_repeat_flag AS (
    SELECT
        *,
        priority > least(
            if(lei IS NULL, priority, min(priority) OVER (PARTITION BY source_id, lei)),
            if(cik IS NULL, priority, min(priority) OVER (PARTITION BY source_id, cik)),
            if(isin IS NULL, priority, min(priority) OVER (PARTITION BY source_id, isin)),
            if(cusip IS NULL, priority, min(priority) OVER (PARTITION BY source_id, cusip)),
            if(company_key IS NULL, priority, min(priority) OVER (
                PARTITION BY source_id, company_key, country, lei, cik
            )),
            if(ticker IS NULL, priority, min(priority) OVER (
                PARTITION BY source_id, ticker_root, split_part(company_key, ' ', 1), country
            ))
        ) AS is_repeat
    FROM with_earnings
)
SELECT
    source_id,
    coalesce(name, ticker, isin, cusip, lei) AS label,
    is_repeat,
    country,
    country_as_written,
    market_cap_usd,
    earnings,
    earnings_usd IS NULL AND earnings_from_eps IS NULL AS is_from_pe,
    CASE
        WHEN NOT is_complete THEN 'incomplete'
        WHEN is_repeat THEN 'repeat'
        WHEN is_out_of_scale THEN 'out_of_scale'
        ELSE 'counted'
    END AS status
FROM with_repeat_flag
