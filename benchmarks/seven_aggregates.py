"""Benchmark seven aggregates, from a lake of 5 million holdings to Redis, with no cache.

Each side is one new Python process. The product also runs every check; the peer runs none.
"""

from benchmarks import inputs
from benchmarks.harness import (
    BenchmarkMeasurement,
    ResourceUsage,
    measure_command,
    measure_interleaved,
)
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores.redis_connection import get_redis_url

AGGREGATE_NAMES = (
    "notional_aggregation",
    "asset_holdings_trend",
    "municipal_debt_summary",
    "industry_aggregation",
    "world_pe_aggregation",
    "wilshire_aggregation",
    "bond_risk_aggregation",
)
"""The aggregates that the pandas peer also computes."""
_LABEL = "Seven aggregates from the lake"
_REPEATS = 5


def _measure_cold_command(*arguments: str) -> ResourceUsage:
    with inputs.create_lake(1) as settings:
        get_redis_url(settings)  # Start Redis before timing, as for the peer.
        return measure_command(arguments, settings)


def _measure_product() -> ResourceUsage:
    return _measure_cold_command("python", "-m", __name__)


def _measure_dagster_run() -> ResourceUsage:
    return _measure_cold_command("hermes-pipelines", "refresh", *AGGREGATE_NAMES)


def _measure_pandas() -> ResourceUsage:
    with inputs.create_lake(1) as settings:
        arguments = [settings.ensure_directory("lake"), get_redis_url(settings)]
        return measure_command(["python", "-m", "benchmarks.peers.pandas_seven", *arguments])


def run_benchmark() -> list[BenchmarkMeasurement]:
    product, refresh, pandas = measure_interleaved(
        _measure_product, _measure_dagster_run, _measure_pandas, repeats=_REPEATS
    )
    return [
        BenchmarkMeasurement(
            _LABEL, product.duration_secs, "s", "pandas", pandas.duration_secs, max_target=0.5
        ),
        BenchmarkMeasurement("The same as a Dagster run (`refresh`)", refresh.duration_secs),
        BenchmarkMeasurement("Its peak memory", refresh.peak_gb, "GB", max_target=2),
        BenchmarkMeasurement("Its peak memory", refresh.peak_gb, "GB", "pandas", pandas.peak_gb),
    ]


def _publish_all_aggregates() -> None:
    from hermes_pipelines.analytics import publishing

    for aggregate in map(discover_aggregates().__getitem__, AGGREGATE_NAMES):
        result = publishing.refresh_aggregate(aggregate, load_settings())
        if result.status != "published":
            raise SystemExit(f"{aggregate.name}: {result.status}: {result.detail}")


if __name__ == "__main__":
    _publish_all_aggregates()
