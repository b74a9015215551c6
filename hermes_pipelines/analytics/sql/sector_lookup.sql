-- `vintage` is 1 for a file that follows the latest GICS revision, -1 for one that predates it, and
-- 0 where its industries do not tell. `file_rank` breaks ties between files.
CREATE VIEW company_files WITH (DEFER_BINDING) AS
SELECT
    source_id,
    sign(coalesce(sum(vintage), 0)) AS vintage,
    row_number() OVER (ORDER BY count(sector) / count(*) DESC, count(*) DESC, source_id) AS file_rank
FROM companies
LEFT JOIN industry_vintages USING (industry)
GROUP BY source_id;

-- Lines without a sector are kept, since they can make a short name ambiguous.
CREATE VIEW company_lines WITH (DEFER_BINDING) AS
SELECT
    file_rank, vintage, isin, cusip, lei, ticker, country, sector, industry,
    CASE WHEN parsed.name IS NOT NULL THEN parsed END AS parsed_name
FROM companies
JOIN company_files USING (source_id)
LEFT JOIN parse_company_names('companies') AS parsed ON parsed.name = companies.name;

-- Every exact key of every classified line. Each key starts with its kind.
CREATE VIEW company_keys WITH (DEFER_BINDING) AS
SELECT DISTINCT *
FROM (
    SELECT
        unnest([
            'security ' || isin_key(isin),
            'security ' || cusip,
            'lei ' || lei,
            'issuer ' || issuer_key(isin, cusip),
            'ticker ' || ticker_key(ticker),
            'name ' || parsed_name.unspaced,
            'words ' || parsed_name.unordered
        ]) AS key,
        file_rank, vintage, country, sector, industry, parsed_name
    FROM company_lines
    WHERE sector IS NOT NULL
)
WHERE key IS NOT NULL;

CREATE VIEW company_prefix_keys WITH (DEFER_BINDING) AS
SELECT
    unnest(list_prefix_keys(parsed_name.words, 'line', 'holding')) AS key,
    file_rank, vintage, country, sector, industry, parsed_name
FROM company_lines;
