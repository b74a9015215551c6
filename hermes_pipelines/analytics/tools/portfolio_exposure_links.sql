-- The positions of `$filing_keys` in loaded funds. A fund's debt and preferred shares are not its
-- portfolio, and a foreign company's ticker can equal a US fund's.
WITH shares AS (
    SELECT
        filing_key, _security,
        min(issuer_lei) AS issuer_lei,
        min(ticker) AS ticker,
        bool_or(issuer_type = 'RF' OR (country = 'US' AND currency = 'USD')) AS has_us_ticker,
        fsum(value_usd) AS value_usd
    FROM stored_positions
    WHERE filing_key IN $filing_keys
        AND asset_type IN ('EC', 'STIV', 'OTHER') AND units IS DISTINCT FROM 'PA' AND NOT is_derivative
    GROUP BY filing_key, _security
)
SELECT
    shares.filing_key,
    _security AS security,
    held.filing_key AS held_filing_key,
    value_usd / held.net_assets AS ownership
FROM shares
JOIN lake.securities AS described ON described._id = _security
LEFT JOIN funds_by_ticker
    ON funds_by_ticker.ticker = if(has_us_ticker, upper(coalesce(shares.ticker, described.ticker)), NULL)
LEFT JOIN funds_by_lei ON series_lei = coalesce(issuer_lei, described.issuer_id)
JOIN openable_filings AS held ON held.fund_id = coalesce(funds_by_ticker.fund_id, funds_by_lei.fund_id)
WHERE value_usd <> 0
ORDER BY held.fund_id, described.id
