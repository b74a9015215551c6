"""Popularity and cost by query name. Other applications write these keys, so validate them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import msgspec
from redis import Redis

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query import scripts
from hermes_pipelines.query.contract import QueryTask, parse_task
from hermes_pipelines.query.published_keys import HOT_RESULT_PREFIX

HALF_LIFE_SECS = 24 * 3600

_POPULARITY_KEY, _CYPHER_KEY, _COST_KEY = (
    "stats:hot_queries",
    "stats:query_to_cypher",
    "stats:query_cost",
)
_ARGUMENTS_KEY = "stats:query_arguments"
_DETAIL_KEYS = (_CYPHER_KEY, _ARGUMENTS_KEY, _COST_KEY)
_MAX_CANDIDATES = 1000
_MIN_POPULARITY = 0.01


@dataclass(frozen=True)
class HotQueryCandidate:
    name: str
    popularity: float
    cost_secs: float | None
    """None if the query has never run here, 0 if its last run was stopped."""
    cypher: bytes | None
    arguments: bytes | None

    @property
    def saving_secs(self) -> float:
        return self.popularity * self.cost_secs if self.cost_secs else 0

    def build_task(self) -> QueryTask:
        if not (self.name.isprintable() and 0 < len(self.name) <= 200):
            raise InvalidDataError("The query name must be printable text of 1 to 200 characters.")
        if not self.cypher:
            raise InvalidDataError(
                "No Cypher is registered for this name in stats:query_to_cypher."
            )
        try:
            arguments = msgspec.json.decode(self.arguments or b"{}", type=dict[str, Any])
            cypher = self.cypher.decode()
        except (ValueError, RecursionError):
            raise InvalidDataError(
                "The registered Cypher is not UTF-8, or its arguments are not JSON."
            ) from None
        is_lake_tool = arguments.get("source") == "lake"
        return parse_task(
            ({"source": "lake", "tool": cypher} if is_lake_tool else {"query": cypher})
            | {"params": arguments.get("params"), "limit": arguments.get("limit")}
        )


def is_registered_query(redis: Redis, name: str) -> bool:
    return bool(redis.hexists(_CYPHER_KEY, name))


def read_candidates(redis: Redis, only_name: str | None = None) -> list[HotQueryCandidate]:
    """Return the candidates, most popular first, or only the one named `only_name`."""
    if only_name:
        scores = {only_name.encode(): redis.zscore(_POPULARITY_KEY, only_name) or 0}
    else:
        top_scores = redis.zrevrangebyscore(
            _POPULARITY_KEY, "+inf", "(0", 0, _MAX_CANDIDATES, withscores=True
        )
        scores = dict(cast(list[tuple[bytes, float]], top_scores))
    if not scores:
        return []
    details = [cast(list[bytes | None], redis.hmget(key, list(scores))) for key in _DETAIL_KEYS]
    return [
        HotQueryCandidate(
            name.decode(errors="surrogateescape"), score, _parse_cost_secs(cost), cypher, arguments
        )
        for (name, score), cypher, arguments, cost in zip(scores.items(), *details, strict=True)
    ]


def update_statistics(redis: Redis, costs: Mapping[str, float]) -> None:
    """Store the measured `costs`, decay popularity, and delete queries that are no longer used."""
    if costs:
        redis.hset(_COST_KEY, mapping=cast(Any, costs))
    scripts.DECAY_POPULARITY.run(
        redis, "hermes:hot_queries:faded_at", time.time(), HALF_LIFE_SECS, _MIN_POPULARITY
    )


def unregister_query(redis: Redis, cypher: str) -> list[str]:
    """Delete the statistics and published results of `cypher`, and return its names.

    Names that another application registered are left in place.
    """
    cypher_by_name = cast(dict[bytes, bytes], redis.hgetall(_CYPHER_KEY))
    matching_names = [name for name, text in cypher_by_name.items() if text == cypher.encode()]
    names = [
        name.decode() for name in matching_names if redis.hexists(_ARGUMENTS_KEY, cast(str, name))
    ]
    with redis.pipeline() as transaction:
        for name in names:
            transaction.zrem(_POPULARITY_KEY, name)
            transaction.delete(HOT_RESULT_PREFIX + name)
            for key in _DETAIL_KEYS:
                transaction.hdel(key, name)
        transaction.execute()
    return names


def _parse_cost_secs(stored_cost: bytes | None) -> float | None:
    try:
        return msgspec.json.decode(stored_cost or b"null", type=float | None)
    except msgspec.DecodeError:
        return None
