-- The issuers of securities. An issuer that appears only on derivatives is a counterparty.
CREATE TABLE issuer_lookup AS
SELECT _id, id, name, lei, position_count, normalized_name(name) AS normalized
FROM lake.issuers
JOIN (
    SELECT _issuer AS _id, sum(positions) AS position_count
    FROM lake.securities
    WHERE NOT is_derivative
    GROUP BY _issuer
) USING (_id);

-- A lower `tier` is a better match: the LEI; the name apart from a legal form that one side omits;
-- its leading words; all of its words; or one of them.
CREATE MACRO match_issuers(text) AS TABLE
WITH requested_name AS (SELECT text AS name),
requested AS MATERIALIZED (FROM parse_company_names('requested_name')),
candidates AS MATERIALIZED (
    FROM issuer_lookup
    WHERE lei = upper(text) OR id = text OR contains(normalized, (
        SELECT if(is_common_name(requested), words[1], keyword) FROM requested
    ))
)
SELECT
    _id, id, candidates.name, lei, parsed.unspaced, parsed.legal_form,
    CASE
        WHEN lei = upper(text) THEN 1
        WHEN parsed.unspaced = requested.unspaced
            AND coalesce(parsed.legal_form = requested.legal_form, true) THEN 2
        WHEN requested.legal_form IS NULL
            AND len(requested.words) > 0
            AND parsed.words[:len(requested.words)] = requested.words THEN 3
        WHEN list_has_all(parsed.words, requested.words) THEN 4
        ELSE 5
    END AS tier
FROM candidates
LEFT JOIN parse_company_names('candidates') AS parsed ON parsed.name = candidates.name
LEFT JOIN requested ON true
ORDER BY tier, position_count DESC, id;
