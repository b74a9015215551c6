-- The published id is the security's ISIN, else its key.
SELECT filing_key, value_usd, $security_id AS security_id
FROM debt
SEMI JOIN current_view USING (filing_key)
WHERE is_long AND (
    key = $security_id
    OR length($security_id) = 12 AND key = security_key($security_id, NULL, NULL, NULL, NULL, NULL, NULL)
)
