CREATE OR REPLACE TABLE paired_positions AS
WITH stored AS (FROM stored_positions WHERE filing_key IN ($fund_filing_key, $previous_filing_key)),
sides AS (FROM pair_sides WHERE filing_key = $fund_filing_key AND $previous_period IS NOT NULL)
FROM pair_stored_positions(stored, sides);
