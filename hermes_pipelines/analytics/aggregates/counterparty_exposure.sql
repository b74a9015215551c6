SELECT
    counterparty_id,
    coalesce(most_common(counterparty), counterparty_id, 'Unknown') AS counterparty,
    count(*) AS funds,
    sum(filed.positions)::BIGINT AS positions,
    dollars(sum(filed.notional_usd)) AS notional_usd,
    dollars(sum(value_usd)) AS value_usd,
    sum(positions_without_notional)::BIGINT AS positions_without_notional,
    max(period_end_date) AS as_of
FROM counterparties_by_filing AS filed
JOIN current_filings USING (filing_key)
GROUP BY counterparty_id
ORDER BY sum(filed.notional_usd) DESC, counterparty_id
