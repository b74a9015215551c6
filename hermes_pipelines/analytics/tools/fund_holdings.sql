WITH held AS MATERIALIZED (
    SELECT
        _security,
        min(title) AS title,
        min(asset_type) AS asset_type,
        if(min(units) <> max(units), NULL, min(units)) AS units,
        if(min(units) <> max(units), NULL, sum_lots(balance)) AS balance,
        sum_lots(value_usd) AS value_usd
    FROM query_table($fund_positions)
    WHERE filing_key = $fund_filing_key AND NOT is_derivative
    GROUP BY _security
)
SELECT
    held.*,
    security.id AS security_id,
    security.issuer_id,
    issuer.name AS issuer,
    fund_weight(value_usd, $fund_net_assets) AS weight
FROM held
JOIN lake.securities AS security ON security._id = held._security
LEFT JOIN lake.issuers AS issuer ON issuer._id = security._issuer
