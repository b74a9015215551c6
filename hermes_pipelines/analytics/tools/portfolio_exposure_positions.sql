SELECT holding.*, coalesce(link.link_scale, filing.filing_scale) AS scale
FROM stored_positions AS holding
JOIN (
    SELECT unnest($filing_keys::BIGINT[]) AS filing_key, unnest($filing_scales::DOUBLE[]) AS filing_scale
) AS filing USING (filing_key)
LEFT JOIN (
    SELECT
        unnest($link_filing_keys::BIGINT[]) AS link_filing_key,
        unnest($link_securities::BIGINT[]) AS link_security,
        unnest($link_scales::DOUBLE[]) AS link_scale
) AS link
    ON link_filing_key = holding.filing_key AND link_security = if(is_derivative, NULL, _security)
WHERE holding.filing_key IN $filing_keys::BIGINT[] AND scale <> 0
