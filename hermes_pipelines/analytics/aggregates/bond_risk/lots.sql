-- One narrow row per long position. The security key is hashed, because integers group faster.
SELECT
    hash(key) AS security,
    filing_key,
    period_end_date,
    isin IS NOT NULL AS has_isin,
    value_usd,
    if(units = 'PA' AND balance > 0, balance, NULL) AS local_principal,
    -- A zero value is a price only if the fund reports default or arrears. Otherwise it is missing.
    value_usd > 0 OR value_usd = 0 AND (is_default OR in_arrears) AS is_priced,
    currency,
    maturity_date,
    CASE
        -- Filers write zero for a rate that is not yet set, as on a loan that has not settled.
        WHEN coupon_pct = 0 AND (coupon_kind IN ('Floating', 'Variable') OR asset_type = 'LON')
            THEN NULL
        -- For a zero-coupon bond, some filers report the yield as the coupon rate.
        WHEN coupon_kind = 'None' AND asset_type <> 'LON' THEN 0
        WHEN coupon_pct BETWEEN 0 AND 100 THEN coupon_pct
    END AS coupon_pct,
    CASE WHEN has_bond_type_keyword(title) THEN title END AS keyword_title,
    coalesce(coupon_kind = 'Floating', false) AS is_floating,
    asset_type = 'LON' AS is_loan,
    coalesce(issuer_type = 'MUN', false) AS is_municipal,
    coalesce(issuer_type IN ('UST', 'USGA', 'USGSE'), false) AS is_government,
    coalesce(fair_value_level = '3', false) AS is_level_3,
    is_convertible,
    is_paid_in_kind,
    is_default,
    in_arrears
FROM debt
WHERE is_long
