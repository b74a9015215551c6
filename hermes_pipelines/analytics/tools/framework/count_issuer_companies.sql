-- Counts the companies among issuers that have one name and different LEIs. Two are one company if
-- their securities share a CUSIP issuer prefix, since one LEI is then a filer's error.
WITH prefixes AS (
    SELECT DISTINCT _issuer, issuer_key(isin, cusip) AS prefix
    FROM lake.securities
    WHERE _issuer IN (SELECT unnest($node_ids::BIGINT[])) AND NOT is_derivative
)
SELECT 1 + len($node_ids::BIGINT[]) - greatest(count(DISTINCT _issuer), 1) AS company_count
FROM prefixes
WHERE prefix IN (SELECT prefix FROM prefixes WHERE _issuer = ($node_ids::BIGINT[])[1])
