-- Long debt that is not ranked. A securitization repays early and in parts, so it has no yield to
-- maturity. A short-term investment with no maturity date is a share of a money market fund.
SELECT filing_key, starts_with(asset_type, 'ABS-') AS is_securitized, total(value_usd) AS value_usd
FROM holdings
WHERE is_long_position(is_derivative, is_short, balance, value_usd) AND (
    starts_with(asset_type, 'ABS-')
    OR asset_type = 'SN'
    OR asset_type IN ('STIV', 'OTHER') AND maturity_date IS NOT NULL
)
GROUP BY ALL
