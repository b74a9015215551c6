-- KEYS: the metrics hash. ARGV: the counter name, the latency bucket, the duration in seconds,
-- then the arguments of count_use.
-- Returns whether the caller's query name is bound to another query.

redis.pcall('HINCRBY', KEYS[1], ARGV[1], 1)
if ARGV[2] ~= '' then
    redis.pcall('HINCRBY', KEYS[1], ARGV[2], 1)
    redis.pcall('HINCRBYFLOAT', KEYS[1], 'latency_secs', ARGV[3])
end
return count_use(tonumber(ARGV[4]), unpack(ARGV, 5))
