WITH counted AS (
    FROM file_lines WHERE status = 'counted'
)
SELECT
    (SELECT count(*) FROM file_lines WHERE status = 'incomplete') AS lines_without_figures,
    (SELECT count(*) FROM file_lines WHERE status = 'repeat') AS repeated_lines,
    (SELECT count(*) FROM file_lines WHERE status = 'out_of_scale') AS lines_out_of_scale,
    (
        SELECT coalesce(list(label ORDER BY market_cap_usd DESC, label)[:100], [])
        FROM file_lines
        WHERE status = 'out_of_scale'
    ) AS companies_out_of_scale,
    (SELECT coalesce(list(code ORDER BY code), []) FROM unknown_losses)
        AS countries_with_unknown_losses,
    count(*) FILTER (is_from_pe) AS companies_from_pe,
    count(*) FILTER (country IS NULL) AS companies_without_country,
    coalesce(list_sort(list_distinct(list(country_as_written) FILTER (country IS NULL))), [])
        AS unknown_countries
FROM counted
