SELECT
    count(*) AS funds,
    sum(filed.positions) AS positions,
    dollars(sum(market_value)) AS market_value_usd,
    dollars(sum(par)) AS par_usd,
    sum(without_par) AS positions_without_notional,
    ratio(sum(weighted_coupon), sum(coupon_weight)) AS avg_coupon_pct,
    ratio(sum(weighted_years), sum(years_weight)) AS avg_years_to_maturity,
    dollars(sum(distressed)) AS distressed_value_usd,
    max(period_end_date) AS as_of
FROM municipal_by_filing AS filed
JOIN current_filings USING (filing_key)
HAVING count(*) > 0
