-- The query database stores a copy of these macros, so they refer to nothing outside this file.
CREATE MACRO convert_to_usd(amount, currency, per_dollar) AS
    abs(amount) / CASE WHEN currency = 'USD' THEN 1 ELSE per_dollar END;

CREATE MACRO limit_notional(amount_usd, max_usd) AS
    CASE WHEN amount_usd <= max_usd THEN amount_usd END;

-- One row with the rates by period and currency. DuckDB would keep three unused outer joins.
CREATE MACRO build_rate_map(relation) AS TABLE
SELECT map(list(period_end_date), list(period_map)) AS rate_map
FROM (
    SELECT period_end_date, map(list(currency), list(per_dollar)) AS period_map
    FROM query_table(relation)
    GROUP BY period_end_date
);

-- Add the dollar amounts to stored positions. `rates` is the result of `build_rate_map`.
CREATE MACRO convert_positions(relation, rates) AS TABLE
SELECT
    holding.* EXCLUDE (local_notional, local_notional_currency, max_notional_usd),
    CASE WHEN local_notional IS NOT NULL THEN limit_notional(
        convert_to_usd(
            local_notional, local_notional_currency,
            rate_map[period_end_date][local_notional_currency]
        ),
        max_notional_usd
    ) END AS notional_usd,
    -- An option's legs are those of the contract that it nests, which the fund does not hold.
    coalesce(derivative_type NOT IN ('OPT', 'SWO', 'WAR'), true) AS is_held_directly,
    CASE WHEN is_held_directly AND bought_amount IS NOT NULL THEN
        convert_to_usd(bought_amount, bought_currency, rate_map[period_end_date][bought_currency])
    END AS bought_usd,
    CASE WHEN is_held_directly AND sold_amount IS NOT NULL THEN
        convert_to_usd(sold_amount, sold_currency, rate_map[period_end_date][sold_currency])
    END AS sold_usd
FROM query_table(relation) AS holding
CROSS JOIN query_table(rates);
