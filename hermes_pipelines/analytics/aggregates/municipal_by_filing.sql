WITH municipal AS (
    SELECT
        *,
        greatest(value_usd, 0) AS weight,
        if(units = 'PA', notional_usd, NULL) AS principal,
        years_to_maturity(period_end_date, maturity_date) AS years
    FROM positions
    WHERE issuer_type = 'MUN' AND asset_type IN ('DBT', 'STIV')
)
SELECT
    filing_key,
    count(*) AS positions,
    total(value_usd) AS market_value,
    total(principal) AS par,
    count(*) - count(principal) AS without_par,
    total(weight * coupon_pct) AS weighted_coupon,
    total(if(coupon_pct IS NULL, NULL, weight)) AS coupon_weight,
    total(weight * years) AS weighted_years,
    total(if(years IS NULL, NULL, weight)) AS years_weight,
    total(if(is_default OR in_arrears, value_usd, NULL)) AS distressed
FROM municipal
GROUP BY ALL
