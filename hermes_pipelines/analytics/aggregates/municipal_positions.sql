-- The positions of the current view, each with its state and its security's issuer.
CREATE VIEW filed_positions AS
SELECT municipal_detail.*, state, fund_id
FROM municipal_detail
JOIN states USING (description_hash)
JOIN current_filings USING (filing_key);

CREATE TABLE security_issuers AS FROM resolve_security_issuers(filed_positions);

CREATE VIEW current_positions AS
SELECT filed_positions.* EXCLUDE (issuer_id), security_issuers.issuer_id
FROM filed_positions
LEFT JOIN security_issuers USING (security_key);

CREATE MACRO maturity_label(bucket_start_years) AS
    CASE bucket_start_years
        WHEN 0 THEN 'Under 1 year'
        WHEN 1 THEN '1 to 3 years'
        WHEN 3 THEN '3 to 5 years'
        WHEN 5 THEN '5 to 10 years'
        WHEN 10 THEN '10 to 20 years'
        WHEN 20 THEN '20 years or more'
        ELSE 'Unknown'
    END;
