-- In the three `find_*` macros, `relation` is `descriptions` or `labels` of `match_sectors`. Each
-- returns one row per input row and matching line. A lower `priority` is a better key.

CREATE MACRO find_identifier_matches(relation) AS TABLE
WITH keyed AS (
    SELECT
        description_id,
        country,
        parsed_name,
        unnest([1, 2, 3, 4, 5]) AS priority,
        unnest([
            'security ' || isin_key(isin),
            'security ' || nullif(cusip, isin_key(isin)),
            'lei ' || issuer_lei,
            'issuer ' || issuer_key(isin, cusip),
            'ticker ' || ticker_key(ticker)
        ]) AS key
    FROM query_table(relation)
)
SELECT description_id, priority, file_rank, vintage, sector, industry
FROM keyed AS holding
JOIN company_keys AS line USING (key)
WHERE CASE
    WHEN priority = 5 AND holding.country <> line.country THEN false
    -- Without both names, nothing confirms a ticker from an unknown country.
    WHEN holding.parsed_name IS NULL OR line.parsed_name IS NULL
        THEN priority < 5 OR holding.country = line.country
    ELSE are_names_compatible(holding.parsed_name, line.parsed_name)
END;

-- Filers and providers disagree on a company's country, so its ISIN's country counts too.
CREATE MACRO is_same_country(holding, line) AS
    line.country IS NULL OR list_contains([holding.country, holding.isin_country], line.country);

CREATE MACRO find_name_matches(relation) AS TABLE
WITH keyed AS (
    SELECT
        label_id, country, isin_country, parsed_name,
        unnest(['name ' || parsed_name.unspaced, 'words ' || parsed_name.unordered]) AS key
    FROM query_table(relation)
)
SELECT
    label_id,
    CASE
        WHEN is_same_country(holding, line)
            THEN if(holding.parsed_name.legal_form = line.parsed_name.legal_form, 6, 7)
        WHEN holding.parsed_name.legal_form = line.parsed_name.legal_form THEN 8
        -- One word, such as Orion, names unrelated companies in different countries.
        WHEN len(holding.parsed_name.words) > 1
            AND (holding.parsed_name.legal_form IS NULL OR line.parsed_name.legal_form IS NULL)
            THEN 8
    END AS priority,
    file_rank, vintage, sector, industry
FROM keyed AS holding
JOIN company_keys AS line USING (key)
WHERE priority IS NOT NULL
    -- "First American Bank" and "American First Bank" are different companies.
    AND (key LIKE 'name %' OR NOT is_common_name(holding.parsed_name));

-- A match by leading words whose other words are not all neutral, and so may name another company.
CREATE MACRO weakest_priority() AS 10;

-- Matches "Costco" to "Costco Wholesale Corp", but not "Apple" to "Apple Hospitality REIT".
CREATE MACRO find_leading_word_matches(relation) AS TABLE
WITH pairs AS (
    SELECT
        label_id, file_rank, vintage, sector, industry,
        line.parsed_name.unspaced AS company,
        len(holding.parsed_name.words) < len(line.parsed_name.words) AS is_holding_shorter,
        if(is_holding_shorter, holding.parsed_name, line.parsed_name) AS shorter,
        if(is_holding_shorter, line.parsed_name, holding.parsed_name) AS longer
    FROM (
        SELECT *, unnest(list_prefix_keys(parsed_name.words, 'holding', 'line')) AS key
        FROM query_table(relation)
    ) AS holding
    JOIN company_prefix_keys AS line USING (key)
    WHERE is_same_country(holding, line)
    WINDOW same_file AS (PARTITION BY label_id, file_rank)
    QUALIFY min(company) OVER same_file = max(company) OVER same_file
),
-- Filers truncate long names: "BERKSHIRE HATHAWAY ENERG".
truncated_words AS (
    SELECT word[:length] AS word FROM sector_name_words, range(3, 20) AS lengths(length)
),
classified AS (
    SELECT
        pairs.*,
        list_filter(longer.words[len(shorter.words) + 1:], lambda word: NOT is_neutral_word(word))
            AS extra_words,
        list_filter(extra_words, lambda word: NOT list_contains(own.words, word)) AS unexplained_words
    FROM pairs
    JOIN (SELECT sector, list(word) AS words FROM sector_name_words GROUP BY sector) AS own
        USING (sector)
)
SELECT
    label_id, if(len(extra_words) = 0, 9, weakest_priority()) AS priority,
    file_rank, vintage, sector, industry
FROM classified
WHERE CASE
    -- A legal form marks a complete name: "Graham Corp" is not "Graham Holdings".
    WHEN len(shorter.words) = 1
        THEN shorter.legal_form IS NULL AND len(unexplained_words) = 0
            AND NOT is_common_word(shorter.words[1])
    WHEN len(unexplained_words) = 0 THEN true
    ELSE NOT is_common_name(shorter) AND NOT is_holding_shorter
        AND NOT list_has_any(unexplained_words, (SELECT list(word) FROM truncated_words))
END;

-- `relation` has distinct rows of the holdings columns `isin`, `cusip`, `issuer_lei`, `ticker`,
-- `country` and `issuer_name`. Returns those that match, with the result of the files' vote.
CREATE MACRO match_sectors(relation) AS TABLE
WITH numbered AS MATERIALIZED (
    SELECT
        *,
        issuer_name AS name,
        left(isin, 2) AS isin_country,
        row_number() OVER () AS description_id,
        dense_rank() OVER (ORDER BY issuer_name, country, isin_country) AS label_id
    FROM query_table(relation)
),
parsed_names AS MATERIALIZED (
    SELECT name, parsed AS parsed_name FROM parse_company_names('numbered') AS parsed
),
descriptions AS NOT MATERIALIZED (FROM numbered LEFT JOIN parsed_names USING (name)),
-- An issuer's securities share a label, so that its name is matched once.
labels AS MATERIALIZED (
    FROM (SELECT DISTINCT label_id, name, country, isin_country FROM numbered)
    JOIN parsed_names USING (name)
),
matches AS (
    FROM find_identifier_matches('descriptions')
    UNION ALL
    SELECT description_id, by_label.* EXCLUDE (label_id)
    FROM numbered
    JOIN (FROM find_name_matches('labels') UNION FROM find_leading_word_matches('labels'))
        AS by_label USING (label_id)
),
-- A key that has two sectors in one file (an error, or two companies with one name) is skipped.
by_key AS MATERIALIZED (
    SELECT
        description_id, file_rank, vintage, priority,
        min(sector) AS sector,
        CASE WHEN min(industry) = max(industry) THEN min(industry) END AS industry
    FROM matches
    GROUP BY description_id, file_rank, vintage, priority
    HAVING min(sector) = max(sector)
),
by_file AS (
    SELECT
        description_id, file_rank, vintage,
        arg_min(sector, priority) AS sector,
        min(priority) AS priority
    FROM by_key
    GROUP BY description_id, file_rank, vintage
),
-- The lowest `precedence` wins. The weakest key loses to any other, however current its file.
by_sector AS (
    SELECT
        description_id,
        sector,
        (
            min((priority = weakest_priority())::INTEGER * 10 - vintage),
            -count(*),
            min(priority),
            min(file_rank)
        ) AS precedence
    FROM by_file
    GROUP BY description_id, sector
),
winners AS (
    SELECT description_id, arg_min(sector, precedence) AS sector, list(sector) AS voted_sectors
    FROM by_sector
    GROUP BY description_id
),
-- Any key that agrees on the sector may give the industry.
industries AS (
    SELECT
        description_id,
        sector,
        arg_min(industry, ((1 - vintage) * 16 + priority)::BIGINT * 1000000 + file_rank) AS industry
    FROM by_key
    GROUP BY description_id, sector
)
SELECT
    isin, cusip, issuer_lei, ticker, country, issuer_name, sector, industry,
    CASE WHEN len(voted_sectors) > 1 THEN
        array_to_string(list_sort(list_filter(voted_sectors, lambda voted: voted <> sector)), ', ')
    END AS other_sectors
FROM numbered
JOIN winners USING (description_id)
JOIN industries USING (description_id, sector);

-- `relation` names a table with the same six columns, and is read twice. Returns each row once,
-- with `sector`, `industry` and `other_sectors` (those that lost the vote) added.
CREATE MACRO attach_sectors(relation) AS TABLE
WITH distinct_descriptions AS (
    SELECT DISTINCT isin, cusip, issuer_lei, ticker, country, issuer_name FROM query_table(relation)
)
SELECT input.*, matched.sector, matched.industry, matched.other_sectors
FROM query_table(relation) AS input
LEFT JOIN match_sectors('distinct_descriptions') AS matched
    ON input.isin IS NOT DISTINCT FROM matched.isin
    AND input.cusip IS NOT DISTINCT FROM matched.cusip
    AND input.issuer_lei IS NOT DISTINCT FROM matched.issuer_lei
    AND input.ticker IS NOT DISTINCT FROM matched.ticker
    AND input.country IS NOT DISTINCT FROM matched.country
    AND input.issuer_name IS NOT DISTINCT FROM matched.issuer_name;

-- Like `attach_sectors`, for a table with a unique `security`. Returns only the rows that match.
CREATE MACRO match_security_sectors(securities) AS TABLE
SELECT security, sector, industry FROM attach_sectors(securities) WHERE sector IS NOT NULL;
