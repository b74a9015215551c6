-- These views are created once. Each cursor has its own temporary `stored_filings` and
-- `stored_holdings`, which DuckDB resolves when a query runs. DEFER_BINDING, here and in the other
-- files, avoids planning the views that a workspace does not use.

-- Each effective filing. The parts of one report share the `filing_key` of the last part.
CREATE VIEW filing_parts WITH (DEFER_BINDING) AS
SELECT
    coalesce(report_key, filing_key) AS filing_key,  -- format 1 has no parts
    filing_key AS part_key,
    fund_id,
    period_end_date,
    accession,
    is_amendment,
    filed_on,
    origin,
    source_id,
    source_name,
    positions
FROM stored_filings
LEFT JOIN source_names USING (source_id)
WHERE effective;

-- `content_version` changes with anything that a result computed from this filing alone depends on.
-- `hash` combines its last argument by XOR, so without the outer one it would cancel in two parts.
CREATE VIEW filing_versions WITH (DEFER_BINDING) AS
SELECT
    filing_key,
    period_end_date,
    sum(positions)::BIGINT AS positions,
    bit_xor(hash(hash(part_key, fund_id, reader_version))) AS content_version
FROM filing_parts
JOIN source_names USING (source_id)
GROUP BY ALL;

-- One row per fund and period.
CREATE VIEW filings WITH (DEFER_BINDING) AS
SELECT
    * EXCLUDE (
        effective, segment, totals, long_value_usd, weight_sum_pct, filed_fund_id, report_key,
        superseded_by, is_duplicate, report_positions
    )
    REPLACE (report_positions AS positions)
FROM stored_filings
JOIN (
    SELECT coalesce(report_key, filing_key) AS filing_key, sum(positions)::BIGINT AS report_positions
    FROM stored_filings
    WHERE effective
    GROUP BY ALL
) USING (filing_key);

-- Computed at load, independently of the holdings files. Staged results must sum to these.
CREATE VIEW control_totals WITH (DEFER_BINDING) AS
SELECT
    coalesce(report_key, filing_key) AS filing_key,
    period_end_date,
    unnest(totals, recursive := true)
FROM stored_filings
WHERE effective;

CREATE VIEW holdings WITH (DEFER_BINDING) AS
SELECT
    stored_holdings.* REPLACE (parts.report_key AS filing_key),
    derivative_type IS NOT NULL OR asset_type IN ('DCO', 'DCR', 'DE', 'DFE', 'DIR', 'DO')
        AS is_derivative
FROM stored_holdings
JOIN (
    SELECT filing_key, coalesce(report_key, filing_key) AS report_key
    FROM stored_filings
    WHERE effective
) AS parts ON parts.filing_key = stored_holdings.filing_key;

CREATE VIEW exchange_rates WITH (DEFER_BINDING) AS
WITH filing_rates AS (FROM compute_filing_rates(holdings)) FROM compute_period_rates(filing_rates);

-- Holdings with their notional before conversion to dollars, which depends on no other filing.
CREATE VIEW measured_positions WITH (DEFER_BINDING) AS
WITH measured AS (
    SELECT
        *,
        CASE
            WHEN bought_currency = 'USD' THEN 'bought'
            WHEN sold_currency = 'USD' THEN 'sold'
            WHEN bought_currency IS NOT NULL THEN 'bought'
            WHEN notional_amount IS NOT NULL THEN 'stated'
            WHEN derivative_type IN ('OPT', 'WAR') AND asset_type IN ('DE', 'DCO') THEN 'shares'
            WHEN is_derivative THEN NULL
            WHEN units = 'PA' THEN 'principal'
            ELSE 'value'
        END AS basis,
        CASE basis
            WHEN 'value' THEN value_usd
            WHEN 'principal' THEN balance
            WHEN 'bought' THEN bought_amount
            WHEN 'sold' THEN sold_amount
            WHEN 'stated' THEN notional_amount
            WHEN 'shares' THEN balance * option_shares * exercise_price
        END AS amount,
        CASE basis
            WHEN 'value' THEN 'USD'
            WHEN 'sold' THEN 'USD'
            WHEN 'bought' THEN bought_currency
            WHEN 'stated' THEN notional_currency
            ELSE currency
        END AS amount_currency
    FROM holdings
)
SELECT
    measured.* EXCLUDE (basis, amount, amount_currency),
    amount AS local_notional,
    amount_currency AS local_notional_currency,
    -- Over 100 times net assets is a filing error. 1e24 exceeds what the form's fields can hold.
    if(net_assets > 0, 100 * net_assets, 1e24) AS max_notional_usd
FROM measured
JOIN filings USING (filing_key);

-- Holdings with `notional_usd`, which is null where a position has none.
CREATE VIEW positions WITH (DEFER_BINDING) AS
SELECT
    measured.* EXCLUDE (local_notional, local_notional_currency, max_notional_usd),
    limit_notional(
        convert_to_usd(local_notional, local_notional_currency, per_dollar), max_notional_usd
    ) AS notional_usd
FROM measured_positions AS measured
LEFT JOIN exchange_rates AS rates
    ON rates.period_end_date = measured.period_end_date AND rates.currency = local_notional_currency;
