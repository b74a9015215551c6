SELECT *, value_usd / list_sum($portfolio_amounts) AS weight FROM exposures
