CREATE OR REPLACE TABLE common_securities AS
WITH own_positions AS (FROM query_table($fund_positions) WHERE filing_key = $fund_filing_key),
other_positions AS (FROM query_table($other_positions) WHERE filing_key = $other_filing_key)
SELECT
    _security,
    own.weight,
    other.weight AS other_weight,
    overlap_weight(own.weight, other.weight) AS overlap
FROM compute_long_weights(own_positions) AS own
JOIN compute_long_weights(other_positions) AS other USING (_security);
