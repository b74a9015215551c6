-- Calculations on a fund's own figures, which tools and aggregates share.

-- Null if every amount is missing. A single lot, the usual case, keeps all of its digits.
CREATE MACRO sum_lots(amount) AS
    if(count(amount) = 1, min(amount), round(fsum(amount), 8));

CREATE MACRO fund_weight(amount, net_assets) AS
    CASE WHEN net_assets::DOUBLE > 0 THEN amount::DOUBLE / net_assets::DOUBLE END;

CREATE MACRO month_name(day) AS strftime(day, '%Y-%m');

-- `relation` has rows of `filings`. Returns one row per fund and month, from the latest period that
-- covers the month. Some filers negate redemptions. Reinvested distributions are not new money.
CREATE MACRO compute_monthly_flows(relation) AS TABLE
SELECT
    fund_id, filing_key, period_end_date,
    flow.month AS month,
    abs(flow.sales_usd) AS sales_usd,
    abs(flow.reinvestment_usd) AS reinvestment_usd,
    abs(flow.redemptions_usd) AS redemptions_usd,
    to_decimal(abs(flow.sales_usd)) - to_decimal(abs(flow.redemptions_usd)) AS net_flow_usd
FROM (
    SELECT fund_id, filing_key, period_end_date, unnest(monthly_flows) AS flow
    FROM query_table(relation)
)
QUALIFY period_end_date = max(period_end_date) OVER (PARTITION BY fund_id, flow.month);

-- Like `compute_monthly_flows`, with one row per fund, month and share class.
CREATE MACRO compute_monthly_returns(relation) AS TABLE
FROM (
    SELECT fund_id, filing_key, period_end_date, unnest(monthly_returns, recursive := true)
    FROM query_table(relation)
)
QUALIFY period_end_date = max(period_end_date) OVER (PARTITION BY fund_id, month, class_id);

-- Ties go to the first value in sort order, so that the result does not depend on row order.
CREATE MACRO most_common(value) AS list_mode(list_sort(list(value)));

CREATE MACRO is_fund_share(holding) AS
    coalesce(holding.issuer_type = 'RF', false) AND NOT holding.is_derivative;

-- `relation` has positions with `_security`. Returns one row per filing that has a position.
CREATE MACRO summarize_positions(relation) AS TABLE
WITH by_security AS (
    SELECT
        filing_key,
        is_derivative,
        bool_or(is_fund_share(holding)) AS is_fund,
        count(*) AS lots,
        fsum(value_usd) AS security_value,
        fsum(loan_value_usd) AS on_loan,
        fsum(if(fair_value_level = '3', value_usd, NULL)) AS level3,
        fsum(if(is_restricted, value_usd, NULL)) AS restricted
    FROM query_table(relation) AS holding
    GROUP BY filing_key, is_derivative, _security
)
SELECT
    filing_key,
    sum(lots)::BIGINT AS position_count,
    fsum(security_value) AS market_value_usd,
    total(on_loan) AS on_loan_usd,
    total(level3) AS level3_usd,
    total(restricted) AS restricted_usd,
    list_sum(max(if(is_derivative, NULL, security_value), 10)) AS top10_usd,
    list_sum(max(if(is_derivative OR is_fund, NULL, security_value), 10)) AS top10_direct_usd
FROM by_security
GROUP BY filing_key;

-- `relation` has positions with `notional_usd`. Returns one row per filing and counterparty.
CREATE MACRO summarize_counterparties(relation) AS TABLE
SELECT
    filing_key,
    issuer_id(counterparty_lei, counterparty_name) AS counterparty_id,
    most_common(counterparty_name) AS counterparty,
    count(*) AS positions,
    count(*) - count(notional_usd) AS positions_without_notional,
    total(notional_usd) AS notional_usd,
    total(value_usd) AS value_usd
FROM query_table(relation)
WHERE is_derivative
GROUP BY filing_key, counterparty_id;

-- Add `_security` to a relation of holdings. The query database stores that column.
CREATE MACRO add_security_hashes(relation) AS TABLE
SELECT
    *,
    hash(security_key(
        isin, cusip, issuer_lei, issuer_name, title, maturity_date, currency, loan_id
    )) AS _security
FROM add_loan_ids(relation);

-- `relation` has positions with `notional_usd`. Returns one row per filing that has a derivative.
CREATE MACRO summarize_derivatives(relation) AS TABLE
SELECT
    filing_key,
    total(notional_usd) AS notional_usd,
    count(*) - count(notional_usd) AS without_notional
FROM query_table(relation)
WHERE is_derivative
GROUP BY filing_key;
