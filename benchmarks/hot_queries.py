"""Benchmark three cache warming strategies on a seeded Zipf workload as quarters are loaded."""

import random
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import msgspec

from benchmarks.harness import SEED, BenchmarkMeasurement, create_sample_data_directory
from benchmarks.small_market import SMALL_SAMPLE, create_small_market
from hermes_pipelines.analytics.projections import graph
from hermes_pipelines.client import Client
from hermes_pipelines.ingest import loader
from hermes_pipelines.query.hot.publishing import publish_selection
from hermes_pipelines.query.hot.selection import select_hot_queries
from hermes_pipelines.settings import Settings
from hermes_pipelines_tests.query.helpers import install_graph

_UPDATE_COUNT, _REQUESTS_PER_UPDATE, _ZIPF_EXPONENT = 4, 300, 1.1
_NO_WARMING, _BY_POPULARITY, _BY_POPULARITY_AND_COST = (
    "no warming",
    "popularity alone",
    "popularity times cost",
)

_PER_FUND_QUERIES = (
    "MATCH (f:Fund {id: $fund}) RETURN f.name AS name",
    """MATCH (:Fund {id: $fund})-[:FILED]->(g:Filing)
       RETURN g.quarter AS quarter, g.net_assets AS net_assets ORDER BY quarter""",
    """MATCH (:Fund {id: $fund})-[:FILED]->(g:Filing)-[h:HOLDS]->(s:Security) WHERE g.is_latest
       RETURN s.title AS title, h.value_usd AS value ORDER BY value DESC LIMIT 10""",
    """MATCH (:Fund {id: $fund})-[:FILED]->(:Filing)-[:HOLDS]->(s:Security)
       WITH DISTINCT s MATCH (s)<-[:HOLDS]-(:Filing)<-[:FILED]-(other:Fund)
       RETURN other.name AS name, count(DISTINCT s.id) AS shared ORDER BY shared DESC LIMIT 10""",
)
_COUNTRIES = ("US", "JP", "GB", "DE", "FR", "CH", "BR", "KR")


@dataclass
class _WarmingTrial:
    client: Client
    hit_count: int = 0
    wait_secs: float = 0
    """The backend time that callers waited for."""
    warming_secs: float = 0

    def read_query_costs(self) -> dict[bytes, float]:
        """Return the duration of each query executed since the last data update, by cache key."""
        redis = self.client.redis
        keys = redis.keys("query_cache:*")
        return {key: msgspec.json.decode(redis.get(key))["cost"] for key in keys}


def run_benchmark() -> list[BenchmarkMeasurement]:
    rng = random.Random(SEED)
    with (
        create_small_market("holdings_graph", skipped_quarters=_UPDATE_COUNT) as builder_settings,
        ExitStack() as stack,
    ):
        trials = {
            strategy: _WarmingTrial(
                stack.enter_context(Client(stack.enter_context(create_sample_data_directory())))
            )
            for strategy in (_NO_WARMING, _BY_POPULARITY, _BY_POPULARITY_AND_COST)
        }
        tasks = _build_tasks(builder_settings)
        rng.shuffle(tasks)  # Make popularity independent of cost.
        weights = [rank**-_ZIPF_EXPONENT for rank in range(1, len(tasks) + 1)]
        for quarter in (None, *SMALL_SAMPLE.quarter_names[-_UPDATE_COUNT:]):
            if quarter:
                loader.load_files(
                    [
                        SMALL_SAMPLE.write_quarter(
                            builder_settings.ensure_directory("files"), quarter
                        )
                    ],
                    builder_settings,
                )
                assert graph.refresh_graph(builder_settings).status == "published"
            requests = rng.choices(tasks, weights, k=_REQUESTS_PER_UPDATE)
            for trial in trials.values():
                install_graph(trial.client.settings, builder_settings)
            if quarter:
                _run_trials(trials, requests)
            else:  # The first round only collects statistics.
                for trial in trials.values():
                    _count_cache_hits(trial.client, requests)
    return _build_measurements(trials)


def _build_tasks(settings: Settings) -> list[dict[str, Any]]:
    with Client(settings) as client:
        funds = client.query("MATCH (f:Fund) RETURN f.id AS fund ORDER BY fund").data
    exposures = [{"country": code, "by": by} for code in _COUNTRIES for by in ("fund", "issuer")]
    return [
        *({"query": query, "params": fund} for query in _PER_FUND_QUERIES for fund in funds),
        *({"tool": "country_paths", "params": params} for params in exposures),
    ]


def _run_trials(trials: dict[str, _WarmingTrial], requests: list[dict[str, Any]]) -> None:
    warmed_keys, costs_by_strategy = {}, {}
    for strategy, trial in trials.items():
        _warm_cache(trial.client, strategy)
        warmed_keys[strategy] = trial.read_query_costs().keys()
        trial.hit_count += _count_cache_hits(trial.client, requests)
        costs_by_strategy[strategy] = trial.read_query_costs()
    # Use each query's minimum duration across trials, so that only the strategy differs.
    for strategy, trial in trials.items():
        min_costs = {
            key: min(
                trial_costs[key] for trial_costs in costs_by_strategy.values() if key in trial_costs
            )
            for key in costs_by_strategy[strategy]
        }
        trial.warming_secs += sum(min_costs[key] for key in warmed_keys[strategy])
        trial.wait_secs += sum(min_costs[key] for key in min_costs.keys() - warmed_keys[strategy])


def _warm_cache(client: Client, strategy: str) -> None:
    if strategy == _BY_POPULARITY:
        names = client.redis.zrange("stats:hot_queries", 0, -1)
        client.redis.hset("stats:query_cost", mapping=dict.fromkeys(names, 1))
    if strategy != _NO_WARMING:
        assert (
            publish_selection(select_hot_queries(client.settings), client.settings).status
            == "published"
        )


def _count_cache_hits(client: Client, requests: list[dict[str, Any]]) -> int:
    results = [client.submit(task).result() for task in requests]
    assert all(result.ok for result in results), {result.error for result in results}
    return sum(result.cached for result in results)


def _build_measurements(trials: dict[str, _WarmingTrial]) -> list[BenchmarkMeasurement]:
    request_count, baseline_wait_secs = (
        _UPDATE_COUNT * _REQUESTS_PER_UPDATE,
        trials[_NO_WARMING].wait_secs,
    )
    measurements = []
    for strategy, trial in trials.items():
        baseline = () if strategy == _NO_WARMING else (_NO_WARMING, baseline_wait_secs)
        total_secs = trial.wait_secs + trial.warming_secs
        measurements += [
            BenchmarkMeasurement(
                f"{strategy}: hit rate of {request_count:,} requests",
                100 * trial.hit_count / request_count,
                "%",
            ),
            BenchmarkMeasurement(
                f"{strategy}: back-end time that callers waited", trial.wait_secs, "s", *baseline
            ),
            BenchmarkMeasurement(
                f"{strategy}: back-end time with the warming", total_secs, "s", *baseline
            ),
        ]
    return measurements
