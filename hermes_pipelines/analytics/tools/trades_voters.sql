-- Read the other holders of the securities whose price suggests a split.
SET VARIABLE candidate_securities = (
    SELECT list_distinct(list(_security) || list(previous_security)) FROM split_candidates
);

CREATE OR REPLACE TABLE split_voters AS
WITH lots AS (
    SELECT
        side.filing_key, is_previous, candidate._security, asset_type, units, balance, value_usd
    FROM stored_holders AS lot
    JOIN pair_sides AS side ON side.stored_key = lot.filing_key
    JOIN filing_pairs AS pair ON pair.filing_key = side.filing_key
    JOIN (
        SELECT _security, period_end_date, previous_period, _security AS stored_security
        FROM split_candidates
        UNION
        SELECT _security, period_end_date, previous_period, previous_security FROM split_candidates
    ) AS candidate
        ON candidate.stored_security = lot._security
        AND candidate.period_end_date = pair.period_end_date
        AND candidate.previous_period = pair.previous_period
    WHERE lot._security IN getvariable('candidate_securities') AND NOT is_derivative
),
changes AS (FROM pair_positions(lots) JOIN filing_pairs USING (filing_key))
FROM select_split_voters(changes);

CREATE OR REPLACE TABLE voter_sides AS FROM pair_sides SEMI JOIN split_voters USING (filing_key);
