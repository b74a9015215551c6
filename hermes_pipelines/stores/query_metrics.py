"""Read the query agents' counters, which are in Redis so that all processes share them."""

from bisect import bisect_left
from itertools import accumulate
from math import inf
from typing import cast

from msgspec import Struct
from redis import Redis

METRICS_KEY = "hermes:query:metrics"
LATENCY_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 30, inf)


class QueryMetrics(Struct, frozen=True):
    """Totals over all processes since Redis was last flushed."""

    hits: int
    misses: int
    """Tasks answered by a source whose results are cached."""
    uncached: int
    """Tasks answered by a source that has no cache."""
    errors: int
    latency_buckets: dict[float, int]
    """Tasks other than hits, by upper bound in seconds. Cumulative, as in Prometheus."""
    latency_secs: float

    @property
    def hit_rate(self) -> float | None:
        return self.hits / (self.hits + self.misses) if self.hits or self.misses else None


def get_bucket_field(duration_secs: float) -> str:
    """Return the hash field that counts a task of `duration_secs`."""
    return f"latency_le_{LATENCY_BUCKETS[bisect_left(LATENCY_BUCKETS, duration_secs)]}"


def read_metrics(redis: Redis) -> QueryMetrics:
    stored = cast(dict[bytes, bytes], redis.hgetall(METRICS_KEY))
    counters = {field.decode(): float(value) for field, value in stored.items()}
    bucket_counts = (int(counters.get(get_bucket_field(bound), 0)) for bound in LATENCY_BUCKETS)
    return QueryMetrics(
        **{name: int(counters.get(name, 0)) for name in ("hits", "misses", "uncached", "errors")},
        latency_buckets=dict(zip(LATENCY_BUCKETS, accumulate(bucket_counts), strict=True)),
        latency_secs=counters.get("latency_secs", 0),
    )
