-- A lower `tier` is a better match. Filers also give a company's ticker on its bonds.
SELECT
    _id, id, title AS name,
    CASE
        WHEN upper(id) = $text OR cusip = $text OR security_key = isin_key($text) THEN 1
        WHEN maturity_date IS NULL THEN 2
        ELSE 3
    END AS tier
FROM lake.securities
WHERE NOT is_derivative AND (
    security_key IN ($text, 'H-' || lower($text[3:]), if(length($text) = 12, isin_key($text), NULL))
    OR cusip = $text
    OR CASE WHEN starts_with(upper(ticker), $text[:1]) THEN ticker_key(ticker) = ticker_key($text) END
)
ORDER BY tier, positions DESC, id
