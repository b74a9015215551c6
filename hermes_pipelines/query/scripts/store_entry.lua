-- KEYS: the cache key. ARGV: the store's state key, the epoch in which the query began, the
-- entry, its TTL in seconds, the cache's budget in bytes, the version of the data that it read.
-- Returns whether it was stored.
--
-- An expired or purged entry counts against the budget until it is evicted.

local LAST_USED, SIZES, OVERHEAD = 'hermes:cache:last_used', 'hermes:cache:sizes', 400
local key, entry = KEYS[1], ARGV[3]
local epoch, version = unpack(redis.call('HMGET', ARGV[1], 'epoch', 'version'))
if ARGV[2] == '' or epoch ~= ARGV[2] then return false end
-- A process with an outdated copy of the data must not populate the shared cache.
if version and version ~= '' and version ~= ARGV[6] then return false end

local total, budget = tonumber(redis.call('HGET', SIZES, 'total') or 0), tonumber(ARGV[5])

-- Under maxmemory, use at most half of the free memory, so that the cache causes no evictions.
local memory = redis.pcall('INFO', 'memory')
local maxmemory = type(memory) == 'string' and tonumber(memory:match('\nmaxmemory:(%d+)')) or 0
if maxmemory > 0 then
    local free = maxmemory - memory:match('\nused_memory:(%d+)')
    budget = math.min(budget, (total + free) / 2)
    if #entry > free / 4 then budget = math.min(budget, total) end
end

local size = #entry + OVERHEAD
if size > budget then return false end

local function evict(victim)
    total = total - tonumber(redis.call('HGET', SIZES, victim) or 0)
    redis.call('DEL', victim)
    redis.call('HDEL', SIZES, victim)
    redis.call('ZREM', LAST_USED, victim)
end

evict(key)
while total + size > budget do
    local oldest = redis.call('ZRANGE', LAST_USED, 0, 0)[1]
    if oldest then evict(oldest) else total = 0 end
end
local time = redis.call('TIME')
redis.call('SET', key, entry, 'EX', ARGV[4])
redis.call('ZADD', LAST_USED, time[1] + time[2] / 1e6, key)
redis.call('HSET', SIZES, key, size, 'total', total + size)
return true
