-- The only definition of "now": each fund's latest effective filing, whatever its date, unless the
-- fund has closed or has stopped filing.
CREATE TEMP VIEW current_filing_keys WITH (DEFER_BINDING) AS
WITH latest_periods AS (
    SELECT fund_id, max(period_end_date) AS period_end_date FROM filings GROUP BY fund_id
),
missing_from_market AS (
    SELECT fund_id
    FROM latest_periods
    JOIN market_data_sets ON first_regular_period > period_end_date
    ANTI JOIN data_set_filings USING (source_id, fund_id)
),
-- A user's graph is evidence only about its own funds.
stale_in_neo4j AS (
    SELECT filing_key
    FROM filings
    WHERE origin = 'neo4j' AND month_number(period_end_date) + 6 <= (
        SELECT max(month_number(period_end_date)) FROM stored_filings WHERE origin = 'neo4j'
    )
)
SELECT filing_key
FROM filings
SEMI JOIN latest_periods USING (fund_id, period_end_date)
ANTI JOIN missing_from_market USING (fund_id)
ANTI JOIN stale_in_neo4j USING (filing_key)
WHERE is_final IS NOT TRUE;

CREATE TEMP VIEW current_view WITH (DEFER_BINDING) AS
FROM filings SEMI JOIN current_filing_keys USING (filing_key);

CREATE TEMP VIEW current_control_totals WITH (DEFER_BINDING) AS
SELECT asset_type, issuer_type, sum(positions) AS positions, fsum(value_usd) AS market_value_usd
FROM control_totals
SEMI JOIN current_view USING (filing_key)
GROUP BY ALL;
