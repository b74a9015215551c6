-- Read the voters' whole filings, for their median changes.
SET VARIABLE voter_keys = (SELECT list(stored_key) FROM voter_sides);

INSERT INTO split_factors BY NAME
WITH stored AS (FROM stored_positions WHERE filing_key IN getvariable('voter_keys')),
paired AS (FROM pair_stored_positions(stored, voter_sides)),
voters AS (FROM split_voters LEFT JOIN compute_median_changes(paired) USING (filing_key))
FROM infer_split_factors(voters);
