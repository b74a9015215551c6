-- The load's totals identify derivatives by asset category alone. These are the other derivatives.
SELECT filing_key, count(*) AS positions, fsum(value_usd) AS value_usd
FROM holdings
WHERE is_derivative AND coalesce(asset_type NOT IN ('DCO', 'DCR', 'DE', 'DFE', 'DIR', 'DO'), true)
GROUP BY filing_key
