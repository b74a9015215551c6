// The net exposure is the market value of the securities that the fund files in this currency, plus
// the legs bought and less the legs sold. The other columns are those of `currency_paths`.
MATCH (filing:Filing)-[holds:HOLDS]->(security:Security)
WHERE filing.is_current
OPTIONAL MATCH (security)-[:DENOMINATED_IN]->(denomination:Currency {code: $code})
WITH filing, holds, security, denomination.code IS NOT NULL AS is_denominated
WHERE is_denominated OR (holds.currency = $code AND NOT holds.is_derivative)
  OR holds.bought_currency = $code OR holds.sold_currency = $code
WITH filing,
  count(DISTINCT CASE WHEN is_denominated THEN security.id END) AS securities,
  count(CASE WHEN is_denominated THEN 1 END) AS positions,
  sum(CASE WHEN is_denominated THEN holds.value_usd ELSE 0.0 END) AS value_usd,
  sum(CASE WHEN holds.currency = $code AND NOT holds.is_derivative
    THEN holds.value_usd ELSE 0.0 END) AS securities_usd,
  sum(CASE WHEN holds.bought_currency = $code THEN holds.bought_usd ELSE 0.0 END) AS bought_usd,
  sum(CASE WHEN holds.sold_currency = $code THEN holds.sold_usd ELSE 0.0 END) AS sold_usd,
  count(CASE WHEN holds.bought_currency = $code AND holds.bought_usd IS NULL THEN 1 END) AS unrated_bought,
  count(CASE WHEN holds.sold_currency = $code AND holds.sold_usd IS NULL THEN 1 END) AS unrated_sold
MATCH (fund:Fund)-[:FILED]->(filing)
RETURN $code AS currency, fund.id AS fund_id, fund.name AS fund, filing.period_end_date AS as_of,
  securities, positions, value_usd,
  coalesce(securities_usd, 0.0) + coalesce(bought_usd, 0.0) - coalesce(sold_usd, 0.0)
    AS net_exposure_usd,
  unrated_bought + unrated_sold AS legs_without_rate
ORDER BY value_usd DESC, fund_id LIMIT $rows
