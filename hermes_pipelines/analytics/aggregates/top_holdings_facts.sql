SELECT
    dollars(total(if(exclusion = 'fund_share', value_usd, NULL))) AS fund_shares_usd,
    dollars(total(if(exclusion = 'derivative', value_usd, NULL))) AS derivatives_usd,
    (
        SELECT dollars(total(value_usd))
        FROM issuer_totals
        ANTI JOIN (FROM rankings WHERE ranking = 'rows') USING (issuer_id)
    ) AS other_issuers_usd,
    (SELECT count(*) FROM filing_pairs) AS compared_funds
FROM lots
WHERE exclusion IS NOT NULL
