"""Report an asset that a step did not publish, without materializing it."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION

from hermes_pipelines.operations.state.run_results import RunResult

PUBLISHED_STATUSES = ("published", "unchanged")


def observe_unpublished_asset(
    context: dg.AssetExecutionContext,
    key: dg.AssetKey,
    result: RunResult,
    metadata: Mapping[str, Any] = {},
    run_dependents: bool = True,
) -> Iterator[Any]:
    """Yield an observation with the reason, and no materialization or check result.

    Dagster skips the dependents of an asset that has no output. They must run on what exists, or
    withdraw their own values, so this yields an output that Dagster records no event for.
    """
    yield build_observation(key, result, metadata)
    for output_name, check in context.assets_def.check_specs_by_output_name.items():
        if check.asset_key == key:  # Dagster requires the check's output, but not its result
            yield dg.Output(None, output_name)
    if run_dependents:
        yield dg.Output(
            None,
            context.assets_def.get_output_name_for_asset_key(key),
            metadata={SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True},
        )


def build_observation(
    key: dg.AssetKey, result: RunResult, metadata: Mapping[str, Any] = {}
) -> dg.AssetObservation:
    return dg.AssetObservation(
        key, metadata={**metadata, "status": result.status, "detail": result.detail}
    )
