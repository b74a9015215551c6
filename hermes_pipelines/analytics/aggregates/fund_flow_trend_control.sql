-- Uses neither the shared macro nor the categories.
WITH latest_flows AS (
    SELECT
        strftime(flow.month, '%Y-%m') AS month,
        arg_max_null(abs(flow.sales_usd), period_end_date) AS sales,
        arg_max_null(abs(flow.redemptions_usd), period_end_date) AS redemptions
    FROM (SELECT fund_id, period_end_date, unnest(monthly_flows) AS flow FROM filings)
    GROUP BY fund_id, flow.month
)
SELECT
    month,
    count(coalesce(sales, redemptions)) AS funds,
    fsum(sales) AS sales_usd,
    fsum(redemptions) AS redemptions_usd,
    fsum(sales - redemptions) AS net_flow_usd
FROM latest_flows
GROUP BY month
