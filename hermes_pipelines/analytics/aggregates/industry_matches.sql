-- Most securities recur in every period, so each description is matched only once in a run.
CREATE TABLE sector_matches (
    description_hash UBIGINT,
    sector VARCHAR,
    industry VARCHAR,
    other_sectors VARCHAR,
    unresolved_issuer VARCHAR
);

CREATE VIEW corporate AS
SELECT *, hash(isin, cusip, issuer_lei, ticker, country, issuer_name) AS description_hash
FROM holdings
WHERE issuer_type = 'CORP' AND asset_type IN ('EC', 'EP', 'DBT', 'LON');
