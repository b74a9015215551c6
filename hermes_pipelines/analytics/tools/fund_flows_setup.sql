-- Computed once for all funds, so that a call does not read every segment of the database.
CREATE TABLE flow_lookup AS
SELECT * REPLACE (month_name(month) AS month)
FROM compute_monthly_flows('lake.filings')
ORDER BY fund_id;
