CREATE TEMP TABLE new_descriptions AS
SELECT DISTINCT description_hash, isin, cusip, issuer_lei, ticker, country, issuer_name
FROM corporate
ANTI JOIN sector_matches USING (description_hash);

INSERT INTO sector_matches
SELECT
    description_hash,
    sector,
    industry,
    other_sectors,
    CASE WHEN sector IS NULL OR other_sectors IS NOT NULL THEN issuer_name END
FROM attach_sectors('new_descriptions');
