-- Hot query statistics. This file is prepended to each script that needs its functions.

local POPULARITY, CYPHER = 'stats:hot_queries', 'stats:query_to_cypher'
local ARGUMENTS, COST = 'stats:query_arguments', 'stats:query_cost'
local MAX_NAMES, NO_ARGUMENTS = 1000, '{"params":{}}'

-- Retain Cypher that another application registered: only ours has an ARGUMENTS entry.
local function delete_statistics(name)
    redis.call('ZREM', POPULARITY, name)
    redis.call('HDEL', COST, name)
    if redis.call('HDEL', ARGUMENTS, name) == 1 then redis.call('HDEL', CYPHER, name) end
end

local function retain_most_popular(count)
    for _, name in ipairs(redis.call('ZRANGE', POPULARITY, 0, -count - 1)) do delete_statistics(name) end
end

-- Returns false if the name is bound to another query.
local function increment_popularity(name, cypher, arguments, cost)
    local bound_cypher = redis.call('HGET', CYPHER, name)
    if bound_cypher then
        if bound_cypher ~= cypher and bound_cypher:match('^%s*(.*%S)') ~= cypher then
            return false
        end
        if (redis.call('HGET', ARGUMENTS, name) or NO_ARGUMENTS) ~= arguments then return false end
    else
        -- An evicted name stays reserved while its result is published.
        if redis.call('EXISTS', 'pre_agg:result:' .. name) == 1 then return false end
        retain_most_popular(MAX_NAMES - 1)
        redis.call('HSET', CYPHER, name, cypher)
        redis.call('HSET', ARGUMENTS, name, arguments)
    end
    redis.call('ZINCRBY', POPULARITY, 1, name)
    if cost then
        local previous = tonumber(redis.call('HGET', COST, name) or 0) or 0
        redis.call('HSET', COST, name, previous > 0 and (previous + cost) / 2 or cost)
    end
    return true
end

-- Returns true if given_name is bound to another query. Uses pcall so as never to fail a query.
local function count_use(cost, automatic_name, cypher, arguments, given_name)
    if not automatic_name then return false end
    local ok, has_conflict = pcall(function()
        if given_name and increment_popularity(given_name, cypher, arguments, cost) then
            return false
        end
        increment_popularity(automatic_name, cypher, arguments, cost)
        return given_name ~= nil
    end)
    return ok and has_conflict
end

