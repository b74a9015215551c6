FROM flow_lookup WHERE fund_id = $fund_id
