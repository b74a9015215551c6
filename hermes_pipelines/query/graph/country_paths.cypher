// The country is the one that each fund reported, since filers disagree about an issuer's.
// Derivatives are left out: the name on one is often the counterparty.
MATCH (filing:Filing)-[holds:HOLDS]->(security:Security)
WHERE filing.is_current AND holds.country = $code AND NOT holds.is_derivative
