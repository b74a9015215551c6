// A derivative counts at its market value; its issuer is often the counterparty.
MATCH (filing:Filing)-[holds:HOLDS]->(security:Security),
  (security)-[:DENOMINATED_IN]->(:Currency {code: $code})
WHERE filing.is_current
