-- The rates for `convert_positions`.
CREATE TABLE rates AS FROM build_rate_map('lake.exchange_rates');
