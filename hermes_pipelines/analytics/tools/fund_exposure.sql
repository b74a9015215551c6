SELECT *, fund_weight(value_usd, $fund_net_assets) AS weight FROM exposures
