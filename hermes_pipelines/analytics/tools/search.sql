-- The first filter has no leading space, because DuckDB scans for the needle's first byte.
WITH candidates AS MATERIALIZED (FROM search_index WHERE contains(words, $longest_term))
SELECT
    kind, id, name, value_usd, detail,
    starts_with(words, ' ' || $phrase || ' |')
        OR contains(split_part(words, '|', -1), ' ' || $phrase || ' ') AS is_exact
FROM candidates
WHERE len(list_filter($terms, lambda term: NOT contains(words, ' ' || term))) = 0
