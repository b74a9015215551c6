-- Of derivatives and funds' shares, only the totals are published.
SELECT
    filing_key,
    CASE
        WHEN is_derivative THEN 'derivative'
        WHEN is_fund_share(holding) THEN 'fund_share'
    END AS exclusion,
    _security,
    issuer_lei,
    issuer_name,
    value_usd
FROM add_security_hashes(holdings) AS holding
