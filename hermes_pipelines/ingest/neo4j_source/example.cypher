// Maps the graph that Hermes Pipelines itself writes to its holdings columns.
// Copy it, adapt the patterns to your own graph, and set its path in NEO4J_SOURCE_QUERY.
MATCH (fund:Fund)-[:FILED]->(filing:Filing)
WHERE filing.period_end_date >= $first_day AND filing.period_end_date <= $last_day
// Optional, so that a filing with no positions still counts.
OPTIONAL MATCH (filing)-[holds:HOLDS]->(:Security)
OPTIONAL MATCH (security:Description {id: holds.description_id})
RETURN
  // Required.
  fund.id AS fund_id,
  filing.period_end_date AS period_end_date,
  holds.value_usd AS value_usd,
  holds.asset_type AS asset_type,

  // About the filing: the same on each of its rows.
  fund.name AS fund_name,
  fund.cik AS cik,
  fund.registrant AS registrant,
  filing.net_assets AS net_assets,
  filing.accession AS accession,
  filing.filed_on AS filed_on,
  filing.is_amendment AS is_amendment,
  filing.is_latest AND NOT filing.is_current AS is_final,

  // About the position.
  holds.balance AS balance,
  holds.units AS units,
  holds.country AS country,
  holds.exchange_rate AS exchange_rate,
  holds.is_short AS is_short,
  holds.is_default AS is_default,
  holds.in_arrears AS in_arrears,
  CASE WHEN holds.is_derivative THEN holds.notional_usd END AS notional_amount,
  CASE WHEN holds.is_derivative THEN 'USD' END AS notional_currency,

  // About the security.
  security.issuer_name AS issuer_name,
  security.issuer_lei AS issuer_lei,
  security.issuer_type AS issuer_type,
  security.title AS title,
  security.cusip AS cusip,
  security.isin AS isin,
  security.ticker AS ticker,
  security.currency AS currency,
  security.fair_value_level AS fair_value_level,
  security.maturity_date AS maturity_date,
  security.coupon_kind AS coupon_kind,
  security.coupon_pct AS coupon_pct,
  security.is_paid_in_kind AS is_paid_in_kind,
  security.is_convertible AS is_convertible,
  security.derivative_type AS derivative_type
