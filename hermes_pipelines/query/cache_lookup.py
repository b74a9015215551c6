"""The client's fast path: look a task up in the cache in one round trip."""

import time
from collections.abc import Mapping
from typing import Any

import msgspec

from hermes_pipelines.query import sources, usage
from hermes_pipelines.query.contract import (
    QueryResult,
    QueryTask,
    ToolDetails,
    build_success_result,
    parse_task,
)
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_ownership import get_required_owner_id


class _RawCacheHit(msgspec.Struct):
    data: msgspec.Raw
    truncated: bool
    details: ToolDetails | None = None


class _DecodedCacheHit(_RawCacheHit):
    data: Any


_decode_hit = msgspec.json.Decoder(_DecodedCacheHit).decode
_decode_raw_hit = msgspec.json.Decoder(_RawCacheHit).decode


class CacheLookup:
    """A task's cache key and `read_hit.lua` arguments, for both clients. Does no network I/O.

    The constructor raises InvalidDataError for an invalid task.
    """

    def __init__(self, settings: Settings, fields: QueryTask | Mapping[str, Any]) -> None:
        self._started_at = time.perf_counter()
        self.task = parse_task(fields)
        request = sources.build_request(settings, self.task)
        self.key = sources.build_cache_key(settings, request)
        self.script_arguments = (
            get_required_owner_id(settings),
            *usage.build_usage_arguments(self.task, request),
        )

    def parse_hit(self, reply: bytes | list[bytes], raw: bool) -> QueryResult:
        """Build the result from a `read_hit.lua` reply. With `raw`, leave `data` undecoded."""
        cache_hit = (_decode_raw_hit if raw else _decode_hit)(
            reply[0] if isinstance(reply, list) else reply
        )
        result = build_success_result(
            self.task,
            self._started_at,
            cache_hit.data,
            cache_hit.truncated,
            cached=True,
            details=cache_hit.details,
        )
        if isinstance(reply, list):
            usage.add_name_conflict_note(result, self.task)
        return result

    def copy_task(self) -> QueryTask:
        """Deep-copy the task, since the caller may mutate its parameters after `submit` returns."""
        return msgspec.json.decode(msgspec.json.encode(self.task), type=QueryTask)
