-- Upper-case words, each after a space. Cheaper than `normalized_name`, for millions of titles.
CREATE MACRO search_words(text) AS
    ' ' || upper(strip_accents(text)).replace('.', '').replace('''', '')
        .regexp_replace(' *[,/()&-][ ,/()&-]*', ' ', 'g');

CREATE TABLE search_index AS
WITH current_values AS (
    SELECT _security AS _id, total(value_usd) AS value_usd
    FROM lake.holders
    WHERE NOT is_derivative
        AND filing_key IN (SELECT filing_key FROM filing_lookup WHERE is_current)
    GROUP BY _security
),
valued_securities AS MATERIALIZED (
    SELECT id, title, cusip, ticker, _issuer, coalesce(value_usd, 0) AS value_usd
    FROM lake.securities
    LEFT JOIN current_values USING (_id)
    WHERE NOT is_derivative
),
entries AS (
    SELECT
        'fund' AS kind, fund_id AS id, fund_name AS name, net_assets AS value_usd,
        tickers AS detail, identifiers
    FROM filing_lookup
    JOIN (
        SELECT fund_id, string_agg(identifier, ' ') AS identifiers
        FROM fund_identifiers
        GROUP BY fund_id
    ) USING (fund_id)
    LEFT JOIN (
        SELECT series_id, string_agg(DISTINCT ticker, ' ' ORDER BY ticker) AS tickers
        FROM lake.fund_tickers
        GROUP BY series_id
    ) ON series_id = fund_id
    WHERE is_latest
    UNION ALL
    SELECT 'issuer', id, name, value_usd::DOUBLE, NULL, lei
    FROM lake.issuers
    JOIN (SELECT _issuer AS _id, sum(value_usd) AS value_usd FROM valued_securities GROUP BY _issuer)
        USING (_id)
    UNION ALL
    SELECT
        'security', security.id, coalesce(title, issuer.name), value_usd::DOUBLE, issuer.name,
        concat_ws(' ', security.id, cusip, ticker)
    FROM valued_securities AS security
    LEFT JOIN lake.issuers AS issuer ON issuer._id = security._issuer
)
SELECT
    kind, id, name, value_usd, detail,
    -- The name, the other words and the identifiers, separated by bars.
    search_words(concat(name, ' | ', nullif(detail, name), ' | ', identifiers, ' ')) AS words
FROM entries;
