SELECT
    quarter,
    count(*) AS funds,
    sum(positions) AS positions,
    dollars(sum(market_value)) AS market_value_usd,
    dollars(sum(par)) AS par_usd,
    sum(without_par) AS positions_without_notional,
    ratio(sum(weighted_coupon), sum(coupon_weight)) AS avg_coupon_pct,
    ratio(sum(weighted_years), sum(years_weight)) AS avg_years_to_maturity,
    dollars(sum(distressed)) AS distressed_value_usd,
    funds_reporting,
    complete
FROM municipal_by_filing
JOIN quarter_view USING (filing_key)
JOIN quarters USING (quarter)
GROUP BY quarter, funds_reporting, complete
ORDER BY quarter
