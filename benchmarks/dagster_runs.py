"""Time `dagster asset materialize` on the product's assets and on empty baseline assets."""

from collections.abc import Sequence

from benchmarks.harness import ResourceUsage, measure_command
from hermes_pipelines.settings import Settings

FILING_AGGREGATES = ("notional_aggregation", "asset_holdings_trend", "municipal_debt_summary")
_MATERIALIZE_COMMAND = ("dagster", "asset", "materialize", "--select")


def materialize_assets(settings: Settings, assets: Sequence[str] = ("*",)) -> ResourceUsage:
    return measure_command(
        [*_MATERIALIZE_COMMAND, ",".join(assets), "-m", "hermes_pipelines.definitions"], settings
    )


def materialize_empty_assets(settings: Settings, asset_count: int) -> ResourceUsage:
    arguments = [*_MATERIALIZE_COMMAND, "*", "-m", "benchmarks.peers.empty_assets"]
    return measure_command(arguments, settings, {"EMPTY_ASSETS": str(asset_count)})
