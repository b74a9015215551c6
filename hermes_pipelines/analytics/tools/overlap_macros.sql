-- `relation` has stored positions or holders. Returns the weight of each security
-- that a filing holds long, net of its short lots.
CREATE MACRO compute_long_weights(relation) AS TABLE
SELECT filing_key, _security, fund_weight(value_usd, net_assets) AS weight
FROM (
    SELECT filing_key, _security, fsum(value_usd) AS value_usd
    FROM query_table(relation)
    WHERE NOT is_derivative
    GROUP BY filing_key, _security
)
JOIN filing_lookup USING (filing_key)
WHERE value_usd > 0;

-- Unlike `least`, null if either weight is.
CREATE MACRO overlap_weight(weight, other_weight) AS
    CASE WHEN weight <= other_weight THEN weight WHEN weight > other_weight THEN other_weight END;
