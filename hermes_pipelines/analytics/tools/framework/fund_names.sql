-- Every name under which a fund has filed, with a space before and after each word.
CREATE TABLE fund_names AS
SELECT names.fund_id, latest.fund_name, net_assets, ' ' || normalized_name(name) || ' ' AS words
FROM (SELECT DISTINCT fund_id, fund_name AS name FROM filing_lookup) AS names
JOIN filing_lookup AS latest ON latest.fund_id = names.fund_id AND is_latest;

-- A lower `tier` is a better match: the name, consecutive words of it, or some of its words.
CREATE MACRO match_fund_names(text) AS TABLE
WITH matches AS (
    SELECT
        fund_id, fund_name, net_assets,
        CASE
            WHEN words = phrase THEN 1
            WHEN contains(words, phrase) THEN 2
            ELSE 3
        END AS tier,
        len(list_filter(terms, lambda term: contains(words, ' ' || term))) AS term_count
    FROM fund_names, (
        SELECT
            ' ' || normalized_name(text) || ' ' AS phrase,
            string_split(normalized_name(text), ' ') AS terms
    )
    WHERE term_count > 0
)
SELECT fund_id AS id, fund_name AS name, min(tier) AS tier
FROM matches
GROUP BY fund_id, fund_name, net_assets
ORDER BY min(tier), max(term_count) DESC, net_assets DESC, fund_id;
