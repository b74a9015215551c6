-- The filings that can replace a position in their fund.
CREATE TABLE openable_filings AS
SELECT fund_id, fund_name, filing_key, period_end_date, net_assets
FROM lake.filings
WHERE is_latest AND net_assets > 0 AND positions > 0;

-- An LEI that several series give is their trust's, and identifies none of them.
CREATE TABLE funds_by_lei AS
SELECT series_lei, min(fund_id) AS fund_id
FROM filing_lookup
WHERE series_lei IS NOT NULL
GROUP BY series_lei
HAVING min(fund_id) = max(fund_id);

CREATE TABLE funds_by_ticker AS
SELECT ticker, min(series_id) AS fund_id
FROM lake.fund_tickers
GROUP BY ticker
HAVING min(series_id) = max(series_id);
