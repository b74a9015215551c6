FROM return_lookup WHERE fund_id = $fund_id
