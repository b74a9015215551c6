SELECT
    flows.month,
    fund_category,
    count(*) AS funds,
    dollars(sum(to_decimal(sales_usd))) AS sales_usd,
    dollars(sum(to_decimal(redemptions_usd))) AS redemptions_usd,
    dollars(sum(net_flow_usd)) AS net_flow_usd,
    complete,
    funds_reporting
FROM flows
JOIN months ON months.month = month_end
GROUP BY ALL
ORDER BY flows.month, fund_category
