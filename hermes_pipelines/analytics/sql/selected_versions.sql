-- The version of each selected filing covers all the filings that its rows are computed from.
SELECT
    selected.filing_key,
    selected.period_end_date,
    list(input_key) AS input_keys,
    list(input.period_end_date) AS input_periods,
    bit_xor(content_version) AS content_version
FROM (SELECT filing_key, period_end_date, unnest(input_keys) AS input_key FROM ({})) AS selected
JOIN filing_versions AS input ON input.filing_key = input_key
GROUP BY ALL
