-- One row per security, aggregated over the funds in `window_lots`. The price and the default flags
-- come from the security's newest period; the fund count and the amounts cover all periods.
WITH converted_lots AS NOT MATERIALIZED (
    SELECT *, local_principal / if(currency = 'USD', 1, per_dollar) AS principal_usd
    FROM window_lots
    LEFT JOIN window_rates USING (period_end_date, currency)
),
by_fund AS (
    SELECT
        security, period_end_date, 1 AS position_count, value_usd, principal_usd,
        if(is_priced, 100 * value_usd / principal_usd, NULL) AS price, is_default, in_arrears
    FROM converted_lots
    ANTI JOIN multi_lot_pairs ON pair = hash(security, filing_key)
    UNION ALL
    SELECT
        security,
        period_end_date,
        count(*)::INT,
        sum(value_usd),
        sum(principal_usd),
        100 * sum(value_usd) FILTER (is_priced AND principal_usd IS NOT NULL)
            / sum(principal_usd) FILTER (is_priced),
        bool_or(is_default),
        bool_or(in_arrears)
    FROM converted_lots
    SEMI JOIN multi_lot_pairs ON pair = hash(security, filing_key)
    GROUP BY security, filing_key, period_end_date
),
newest AS MATERIALIZED (
    SELECT security, max(period_end_date) AS as_of FROM window_lots GROUP BY security
),
prices AS (
    SELECT
        security,
        as_of,
        count(*) AS fund_count,
        sum(position_count)::BIGINT AS position_count,
        round(coalesce(fsum(value_usd), 0), 6) AS value_usd,
        round(coalesce(fsum(greatest(value_usd, principal_usd)), 0), 2) AS exposure_usd,
        count(*) FILTER (is_newest) AS reporting_fund_count,
        round(median(price) FILTER (is_newest), 6) AS price,
        count(price) FILTER (is_newest) AS pricing_fund_count,
        min(price) FILTER (is_newest) AS lowest_price,
        max(price) FILTER (is_newest) AS highest_price,
        min(price) FILTER (as_of - period_end_date BETWEEN 1 AND 62) AS lowest_recent_price,
        count(*) FILTER (is_newest AND is_default) AS default_fund_count,
        count(*) FILTER (is_newest AND (is_default OR in_arrears)) AS flagging_fund_count
    FROM (SELECT *, period_end_date = as_of AS is_newest FROM by_fund JOIN newest USING (security))
    GROUP BY security, as_of
),
descriptions AS (
    SELECT
        security, period_end_date, currency, maturity_date, coupon_pct, keyword_title, is_floating,
        is_loan, is_municipal, is_government, is_level_3, is_convertible, is_paid_in_kind,
        count(*) AS lot_count
    FROM window_lots
    GROUP BY ALL
),
attributes AS (
    SELECT
        security,
        2 * sum(lot_count * is_floating::INT) >= sum(lot_count) AS is_floating,
        2 * sum(lot_count * is_loan::INT) >= sum(lot_count) AS is_loan,
        2 * sum(lot_count * is_municipal::INT) >= sum(lot_count) AS is_municipal,
        2 * sum(lot_count * is_government::INT) > sum(lot_count) AS is_government,
        2 * sum(lot_count * is_convertible::INT) >= sum(lot_count) AS is_convertible,
        sum(newest_lot_count * is_level_3::INT) / sum(newest_lot_count) AS level_3_share,
        sum(newest_lot_count * is_paid_in_kind::INT) / sum(newest_lot_count) AS paid_in_kind_share,
        bool_or(title_matches(keyword_title, inflation_linked_pattern())) IS TRUE AS is_inflation_linked,
        bool_or(title_matches(keyword_title, zero_coupon_pattern())) IS TRUE AS is_zero_coupon,
        bool_or(title_matches(keyword_title, taxable_pattern())) IS TRUE AS has_taxable_title,
        bool_or(title_matches(keyword_title, undrawn_pattern())) IS TRUE AS has_undrawn_title,
        bool_or(title_matches(keyword_title, mandatory_pattern())) IS TRUE AS has_mandatory_title,
        bool_or(title_matches(keyword_title, perpetual_pattern())) IS TRUE AS has_perpetual_title
    FROM (
        SELECT *, if(period_end_date = as_of, lot_count, 0) AS newest_lot_count
        FROM descriptions
        JOIN newest USING (security)
    )
    GROUP BY security
),
-- The newest complete terms that most holders report. Ties go to the terms with the lowest yield on
-- a discounted bond.
terms AS (
    SELECT security, currency, maturity_date, coupon_pct
    FROM descriptions
    GROUP BY security, period_end_date, currency, maturity_date, coupon_pct
    QUALIFY 1 = row_number() OVER (
        PARTITION BY security
        ORDER BY maturity_date IS NULL, coupon_pct IS NULL, period_end_date DESC,
            sum(lot_count) DESC, maturity_date DESC, coupon_pct, currency
    )
)
SELECT
    security,
    fund_count,
    position_count,
    value_usd,
    exposure_usd,
    price,
    reporting_fund_count,
    pricing_fund_count,
    default_fund_count,
    flagging_fund_count,
    as_of,
    maturity_date,
    years_to_maturity(as_of, maturity_date) AS years_to_maturity,
    if(is_zero_coupon, 0, coupon_pct) AS coupon_pct,
    hash(currency) AS currency,
    is_municipal AND NOT has_taxable_title AS is_tax_exempt,
    is_floating,
    is_loan,
    is_government,
    is_convertible,
    is_municipal,
    has_perpetual_title,
    level_3_share,
    paid_in_kind_share,
    -- The reason that no yield can be derived from the price, if any. See `NoYieldReason`.
    CASE
        WHEN is_inflation_linked THEN 1
        WHEN price IS NULL THEN 2
        -- A median of one or two prices does not reject an outlier. Prices from different months
        -- may both be correct, so they get a wider tolerance.
        WHEN pricing_fund_count = 2 AND highest_price > greatest(50, 2 * lowest_price) THEN 3
        WHEN pricing_fund_count = 1 AND flagging_fund_count = 0
            AND lowest_recent_price > greatest(50, 10 * price) THEN 3
        WHEN price > 300 THEN 4
        -- The value of an undrawn loan is only its gain since the commitment.
        WHEN is_loan AND flagging_fund_count = 0 AND price < if(has_undrawn_title, 90, 2) THEN 5
        WHEN is_convertible AND has_mandatory_title THEN 6
        WHEN coupon_pct IS NULL AND NOT (is_zero_coupon OR is_floating OR is_loan) THEN 7
        WHEN years_to_maturity IS NULL AND (coupon_pct = 0 OR is_zero_coupon) THEN 7
        ELSE 0
    END AS no_yield_reason
FROM prices
JOIN attributes USING (security)
JOIN terms USING (security)
ORDER BY security
