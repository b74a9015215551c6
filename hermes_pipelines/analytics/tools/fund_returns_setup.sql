-- Computed once for all funds, so that a call does not read every segment of the database.
CREATE TABLE return_lookup AS
SELECT * REPLACE (month_name(month) AS month)
FROM compute_monthly_returns('lake.filings')
LEFT JOIN (SELECT class_id, min(ticker) AS ticker FROM lake.fund_tickers GROUP BY class_id)
    USING (class_id)
ORDER BY fund_id;
