-- KEYS: the cache key. ARGV: the required owner id, or '' for any owner; then the arguments of
-- count_use, after the cost.
-- Returns nil on a miss; otherwise the entry, wrapped in a list on a query name conflict.

if ARGV[1] ~= '' then
    local owner = redis.call('GET', 'hermes:owner')
    if not owner or cjson.decode(owner).id ~= ARGV[1] then return false end
end
local entry = redis.call('GET', KEYS[1])
if not entry then return false end
local time = redis.call('TIME')
redis.pcall('HINCRBY', 'hermes:query:metrics', 'hits', 1)
redis.pcall('ZADD', 'hermes:cache:last_used', 'XX', time[1] + time[2] / 1e6, KEYS[1])
if count_use(nil, unpack(ARGV, 2)) then return {entry} end
return entry
