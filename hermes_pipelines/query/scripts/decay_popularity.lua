-- KEYS: the time of the last decay. ARGV: the current time, the half-life, the minimum score.
-- Scores decay in place, so that another application's ZINCRBY of 1 has the same weight as ours.

local now = tonumber(ARGV[1])
-- Decay by at most one half-life, because after a long pause the scores include recent use too.
local elapsed = math.min(now - tonumber(redis.call('GET', KEYS[1]) or now), tonumber(ARGV[2]))
redis.call('SET', KEYS[1], ARGV[1])
if elapsed > 0 then
    redis.call('ZUNIONSTORE', POPULARITY, 1, POPULARITY, 'WEIGHTS', 0.5 ^ (elapsed / ARGV[2]))
end
for _, name in ipairs(redis.call('ZRANGEBYSCORE', POPULARITY, '-inf', ARGV[3])) do
    delete_statistics(name)
end
retain_most_popular(MAX_NAMES)
for _, details in ipairs({ARGUMENTS, COST}) do
    for _, name in ipairs(redis.call('HKEYS', details)) do
        if not redis.call('ZSCORE', POPULARITY, name) then delete_statistics(name) end
    end
end
