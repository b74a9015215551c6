-- Compare a filing's securities with those of the fund's previous filing. Tools and aggregates share
-- these macros. `filing_key` is always the newer filing of a pair.

CREATE MACRO list_filing_pairs(relation) AS TABLE
SELECT
    filing_key, fund_id, period_end_date,
    lag(filing_key) OVER by_period AS previous_filing_key,
    lag(period_end_date) OVER by_period AS previous_period
FROM query_table(relation)
WINDOW by_period AS (PARTITION BY fund_id ORDER BY period_end_date);

-- Some filers give a short position a positive balance and a negative value.
CREATE MACRO signed_balance(balance, value_usd) AS if(value_usd < 0, -abs(balance), balance);

-- `lots` has filing_key, is_previous, _security, asset_type, units, balance and value_usd.
-- Returns one row per pair and security. A balance is 0 if not held, and null if filed as N/A.
CREATE MACRO pair_positions(lots) AS TABLE
SELECT
    * REPLACE (
        if(has_previous_lot, balance_before, 0) AS balance_before,
        if(has_lot, balance, 0) AS balance
    )
FROM (
    SELECT
        filing_key,
        _security,
        min(asset_type) AS asset_type,
        if(min(units) = max(units), min(units), NULL) AS units,
        bool_or(is_previous) AS has_previous_lot,
        bool_or(NOT is_previous) AS has_lot,
        fsum(if(is_previous, signed_balance(balance, value_usd), NULL)) AS balance_before,
        fsum(if(is_previous, NULL, signed_balance(balance, value_usd))) AS balance,
        fsum(if(is_previous, value_usd, NULL)) AS value_before,
        fsum(if(is_previous, NULL, value_usd)) AS value_usd
    FROM query_table(lots)
    GROUP BY filing_key, _security
);

-- Much cheaper than `normalized_name`, both to plan and to run.
CREATE MACRO compact_name(name) AS regexp_replace(upper(name), '[[:punct:] ]+', '', 'g');

CREATE MACRO extract_share_class(title) AS
    nullif(regexp_extract(upper(title), '\b(?:CLASS|CL|SERIES|SER) ([A-Z])\b', 1), '');

-- `unpaired` has the rows of `pair_positions` that one filing lacks, with issuer_id, issuer_name,
-- title, cusip, maturity_date, coupon and currency. Two rows are one security under a new identifier
-- if they share a CUSIP, or an issuer and all terms and also a similar balance or the title.
CREATE MACRO match_identifier_changes(unpaired) AS TABLE
WITH all_keys AS (
    SELECT
        filing_key, _security, has_lot, units, cusip, title,
        balance + balance_before AS held_balance,
        unnest([
            if(cusip IS NULL, NULL, hash(cusip)),
            if(issuer_id IS NULL, NULL, hash(issuer_id, terms)),
            if(name IS NULL, NULL, hash(name, terms))
        ]) AS match_key
    FROM (
        SELECT
            *,
            compact_name(issuer_name) AS name,
            hash(asset_type, units, maturity_date, coupon, currency) AS terms
        FROM query_table(unpaired)
    )
),
-- Thousands of loans can share their terms. No match among them is credible, and the join is quadratic.
keyed AS MATERIALIZED (
    FROM all_keys
    WHERE match_key IS NOT NULL
    QUALIFY count(*) OVER (PARTITION BY filing_key, match_key) BETWEEN 2 AND 100
),
candidates AS (
    SELECT DISTINCT
        added.filing_key,
        added._security,
        removed._security AS previous_security,
        abs(added.held_balance / removed.held_balance - 1) AS balance_difference
    FROM (FROM keyed WHERE has_lot) AS added
    JOIN (FROM keyed WHERE NOT has_lot) AS removed USING (filing_key, match_key)
    WHERE added.held_balance * removed.held_balance > 0 AND CASE
        WHEN added.cusip = removed.cusip THEN true
        WHEN extract_share_class(added.title) <> extract_share_class(removed.title) THEN false
        WHEN balance_difference <= if(added.units = 'NS', 0.1, 1e-9) THEN true
        -- Mortgage pools share titles and terms, so two CUSIPs of debt need equal balances.
        WHEN added.units = 'NS' OR added.cusip IS NULL OR removed.cusip IS NULL
            THEN compact_name(added.title) = compact_name(removed.title)
    END
)
SELECT filing_key, _security, previous_security
FROM candidates
QUALIFY row_number() OVER (
        PARTITION BY filing_key, _security ORDER BY balance_difference, previous_security
    ) = 1
    AND row_number() OVER (
        PARTITION BY filing_key, previous_security ORDER BY balance_difference, _security
    ) = 1;

-- `paired` with one row for each changed identifier, and `maturity_date` on the rows of exits.
CREATE MACRO merge_identifier_changes(paired, unpaired) AS TABLE
WITH matches AS MATERIALIZED (FROM match_identifier_changes(unpaired))
SELECT *, _security AS previous_security FROM query_table(paired) WHERE has_lot AND has_previous_lot
UNION ALL BY NAME
SELECT
    held.filing_key, held._security, held.asset_type, held.units, held.has_lot, held.balance,
    held.value_usd, held.maturity_date,
    coalesce(matches.previous_security, held._security) AS previous_security,
    coalesce(removed.has_previous_lot, held.has_previous_lot) AS has_previous_lot,
    coalesce(removed.balance_before, held.balance_before) AS balance_before,
    coalesce(removed.value_before, held.value_before) AS value_before
FROM query_table(unpaired) AS held
LEFT JOIN matches ON matches.filing_key = held.filing_key AND matches._security = held._security
LEFT JOIN query_table(unpaired) AS removed
    ON removed.filing_key = matches.filing_key AND removed._security = matches.previous_security
ANTI JOIN matches AS replaced
    ON replaced.filing_key = held.filing_key AND replaced.previous_security = held._security;

-- In the macros below, `change` is a row of `pair_positions` or `merge_identifier_changes`.
CREATE MACRO balance_ratio(change) AS
    CASE WHEN change.units = 'NS' AND change.balance * change.balance_before > 0
        THEN change.balance / change.balance_before
    END;

CREATE MACRO price_ratio(change) AS
    CASE WHEN change.value_usd * change.value_before > 0
        THEN change.value_usd / change.value_before / balance_ratio(change)
    END;

-- The price moved enough for the smallest split that is inferred, 3 for 2.
CREATE MACRO is_split_candidate(change) AS
    coalesce(price_ratio(change) NOT BETWEEN 0.76 AND 1 / 0.76, false);

-- How much a fund's flows changed all of its balances. A split must not distort it in a small fund.
CREATE MACRO compute_median_changes(paired) AS TABLE
SELECT
    filing_key,
    coalesce(
        median(if(is_split_candidate(change), NULL, balance_ratio(change))),
        if(count(*) >= 3, median(balance_ratio(change)), 1)
    ) AS median_ratio
FROM query_table(paired) AS change
WHERE balance_ratio(change) IS NOT NULL
GROUP BY filing_key;

-- The five largest holders decide on a split for all holders with the same two periods. `changes`
-- also has the columns of `list_filing_pairs`. If three or more holders' median balance did not move
-- against the price, there was no split, and their other positions need not be read.
CREATE MACRO select_split_voters(changes) AS TABLE
SELECT *, median(ln(price_change)) OVER holders AS price_move
FROM (
    SELECT
        filing_key, _security, period_end_date, previous_period,
        balance_ratio(change) AS balance_change,
        price_ratio(change) AS price_change
    FROM query_table(changes) AS change
    WHERE is_split_candidate(change)
    QUALIFY row_number() OVER (
        PARTITION BY _security, period_end_date, previous_period ORDER BY abs(value_usd) DESC, fund_id
    ) <= 5
)
WINDOW holders AS (PARTITION BY _security, period_end_date, previous_period)
QUALIFY count(*) OVER holders < 3
    OR median(ln(balance_change) * -sign(ln(price_change))) OVER holders > ln(1.1);

-- `prior_cost` is minus the log of a rough probability of that split in one quarter.
CREATE MACRO list_split_factors() AS TABLE
SELECT
    unnest([size, 1 / size]) AS split_factor,
    CASE
        WHEN size IN (2, 3, 4, 5, 10, 20) THEN 6.5
        WHEN size IN (1.5, 6, 8, 15, 25, 30, 40, 50, 100) THEN 8.5
        ELSE 11
    END AS prior_cost
FROM unnest([1.5, 2.5, 60, 70, 75, 80, 100, 150, 200, 250, 500, 1000]::DOUBLE[] || range(2, 51))
    AS sizes (size)
UNION ALL
SELECT 1, 0;

-- Choose the most probable factor, which is usually 1. Both costs are negative log densities with
-- heavy tails: a price usually moves by about 15%, and a balance by about 2%, either as filed or
-- relative to the fund's median. `voters` has the rows of `select_split_voters` and `median_ratio`.
CREATE MACRO infer_split_factors(voters) AS TABLE
WITH costs AS (
    SELECT
        _security, period_end_date, previous_period, split_factor,
        prior_cost
            + 2.5 * ln(1 + ((price_move + ln(split_factor)) / 0.3) ** 2)
            + fsum(ln(1 + (least(
                abs(ln(balance_change / split_factor)),
                abs(ln(balance_change / coalesce(median_ratio, 1) / split_factor))
            ) / 0.02) ** 2)) AS cost
    FROM query_table(voters), list_split_factors()
    -- A split must explain at least half of the price's move.
    WHERE split_factor = 1 OR abs(price_move + ln(split_factor)) <= abs(price_move) / 2
    GROUP BY _security, period_end_date, previous_period, split_factor, prior_cost, price_move
)
SELECT
    _security, period_end_date, previous_period,
    arg_min(split_factor, (cost, split_factor)) AS split_factor
FROM costs
GROUP BY ALL;

-- Add `split_factor`, `action` (null if unchanged) and `traded_usd` to `changes`.
CREATE MACRO classify_changes(changes, splits) AS TABLE
WITH adjusted AS (
    SELECT
        change.*,
        if(is_split_candidate(change), coalesce(split.split_factor, 1), 1) AS split_factor
    FROM query_table(changes) AS change
    LEFT JOIN query_table(splits) AS split USING (_security, period_end_date, previous_period)
),
classified AS (
    SELECT
        *,
        CASE
            WHEN NOT has_previous_lot OR (balance_before = 0 AND balance <> 0)
                THEN if(balance = 0, NULL, 'new')
            WHEN balance = 0 AND balance_before IS DISTINCT FROM 0 THEN if(
                maturity_date BETWEEN DATE '1901-01-01' AND period_end_date, 'matured', 'exited'
            )
            WHEN split_factor <> 1 THEN 'split'
            WHEN abs(balance - balance_before) <= 1e-12 * abs(balance) THEN NULL
            WHEN balance > balance_before THEN 'added'
            WHEN balance < balance_before THEN 'reduced'
        END AS action
    FROM adjusted
)
SELECT
    *,
    CASE
        WHEN action IS NULL OR action = 'matured' THEN 0
        WHEN action = 'new' THEN value_usd
        WHEN action = 'exited' THEN -value_before
        -- Balances in different units cannot be subtracted.
        WHEN units IS NOT NULL THEN (balance - split_factor * balance_before) * value_usd / balance
    END AS traded_usd
FROM classified;
