CREATE TABLE current_sides AS
FROM pair_sides WHERE filing_key IN (SELECT filing_key FROM filing_lookup WHERE is_current);
