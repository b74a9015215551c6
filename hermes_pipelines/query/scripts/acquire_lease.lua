-- KEYS: the cache key. ARGV: the lease's key, its TTL in milliseconds.
-- Returns the entry if it now exists; otherwise 1 if the lease was acquired, 0 if it is taken.

local entry = redis.call('GET', KEYS[1])
if entry then return entry end
-- If Redis is too full to store the lease, the query must still run, hence pcall.
return redis.pcall('SET', ARGV[1], 1, 'NX', 'PX', ARGV[2]) and 1 or 0
