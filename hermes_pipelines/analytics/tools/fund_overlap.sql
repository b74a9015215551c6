SELECT common_securities.*, security.id AS security_id, security.title, issuer.name AS issuer
FROM common_securities
JOIN lake.securities AS security ON security._id = _security
LEFT JOIN lake.issuers AS issuer ON issuer._id = security._issuer
