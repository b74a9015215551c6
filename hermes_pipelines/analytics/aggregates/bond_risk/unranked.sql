SELECT
    dollars(total(value_usd)) AS unranked_debt_usd,
    dollars(total(if(is_securitized, value_usd, 0))) AS unranked_securitized_usd
FROM unranked_by_filing
SEMI JOIN current_view USING (filing_key)
