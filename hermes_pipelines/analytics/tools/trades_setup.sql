CREATE TABLE filing_pairs AS FROM list_filing_pairs(filing_lookup);

-- Two rows per pair: the `stored_key` of each filing, under the `filing_key` of the newer one.
CREATE TABLE pair_sides AS
SELECT filing_key, filing_key AS stored_key, period_end_date, false AS is_previous FROM filing_pairs
UNION ALL
SELECT filing_key, previous_filing_key, previous_period, true
FROM filing_pairs
WHERE previous_filing_key IS NOT NULL;

-- `stored` has stored positions or holders, and `sides` rows of `pair_sides`.
CREATE MACRO pair_stored_positions(stored, sides) AS TABLE
WITH lots AS (
    SELECT side.filing_key, is_previous, _security, asset_type, units, balance, value_usd
    FROM query_table(stored) AS lot
    JOIN query_table(sides) AS side ON side.stored_key = lot.filing_key
    WHERE NOT is_derivative
)
FROM pair_positions(lots);
