"""Lua scripts that make each cache and statistics operation one atomic round trip."""

import hashlib
from pathlib import Path
from typing import Any

from redis import Redis
from redis.asyncio import Redis as AsyncRedis
from redis.exceptions import NoScriptError


class LuaScript:
    """A script that, unlike redis-py's `Script`, runs on any sync or async client."""

    def __init__(self, *file_names: str) -> None:
        self._source = "".join(Path(__file__).with_name(name).read_text() for name in file_names)
        self._sha1 = hashlib.sha1(self._source.encode(), usedforsecurity=False).hexdigest()

    def run(self, redis: Redis, key: str, *arguments: Any) -> Any:
        try:
            return redis.execute_command("EVALSHA", self._sha1, b"1", key, *arguments)
        except NoScriptError:
            return redis.execute_command("EVAL", self._source, b"1", key, *arguments)

    async def run_async(self, redis: AsyncRedis, key: str, *arguments: Any) -> Any:
        try:
            return await redis.execute_command("EVALSHA", self._sha1, b"1", key, *arguments)
        except NoScriptError:
            return await redis.execute_command("EVAL", self._source, b"1", key, *arguments)


READ_HIT = LuaScript("usage.lua", "read_hit.lua")
RECORD_USAGE = LuaScript("usage.lua", "record_usage.lua")
ACQUIRE_LEASE = LuaScript("acquire_lease.lua")
STORE_ENTRY = LuaScript("store_entry.lua")
DECAY_POPULARITY = LuaScript("usage.lua", "decay_popularity.lua")
