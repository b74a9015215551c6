SELECT
    trades.*,
    security.id AS security_id,
    security.title,
    issuer.name AS issuer,
    if(previous_security = _security, NULL, previous.id) AS previous_security_id
FROM trades
JOIN lake.securities AS security ON security._id = _security
JOIN lake.securities AS previous ON previous._id = previous_security
LEFT JOIN lake.issuers AS issuer ON issuer._id = security._issuer
WHERE action IS NOT NULL
