"""Compute and check an aggregate, without publishing it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import msgspec

from hermes_pipelines.analytics.checks import ComparedTotals, list_checks, record_compared_totals
from hermes_pipelines.analytics.declaration import Aggregate, NoInputError, Result
from hermes_pipelines.analytics.versions import compute_code_version, get_module_path
from hermes_pipelines.schemas import Payload
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import InputTable, LakeSnapshot, compute_fingerprint

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

MISSING_INPUT_MESSAGES: dict[InputTable, str] = {
    "holdings": "No filings are loaded. Run `hermes-pipelines load PATH` on N-PORT XML files or a "
    "quarterly zip from the SEC, or try `hermes-pipelines demo`.",
    "companies": "No company table is loaded. Run `hermes-pipelines load FILE` on a CSV or xlsx "
    "that lists companies with their sector, or their market value and earnings.",
    "index_closes": "No index history is loaded. Run `hermes-pipelines fetch indices`, or "
    "`hermes-pipelines load FILE` on a CSV or xlsx of dates and closes.",
    "fund_tickers": "No fund tickers are loaded. Run `hermes-pipelines load FILE` on the SEC's "
    "company_tickers_mf.json.",
}


@dataclass(frozen=True)
class AggregatePlan:
    """An aggregate and the inputs that determine its result, before it is computed."""

    aggregate: Aggregate
    lake: LakeSnapshot
    sample: bool
    variant: Any

    @property
    def data_version(self) -> str:
        code_fingerprint = compute_code_version(get_module_path(self.aggregate.compute))
        input_versions = [self.lake.get_table_version(table) for table in self.aggregate.inputs]
        return compute_fingerprint(code_fingerprint, input_versions, self.variant, self.sample)


@dataclass(frozen=True)
class StagedAggregate:
    document: dict[str, Any]
    """The result, wrapped in the payload envelope."""
    differences: dict[str, list[str]]
    """The differences found, by check name. A check that did not run is absent."""
    totals: dict[str, ComparedTotals]
    periods_computed: int
    periods_reused: int

    @property
    def passed(self) -> bool:
        return not any(self.differences.values())


def plan_aggregate(aggregate: Aggregate, lake: LakeSnapshot, settings: Settings) -> AggregatePlan:
    if missing_input_messages := [
        MISSING_INPUT_MESSAGES[table] for table in aggregate.inputs if not lake.has_table(table)
    ]:
        raise NoInputError(" ".join(missing_input_messages))
    return AggregatePlan(aggregate, lake, settings.is_sample, aggregate.get_variant(settings, lake))


def open_workspace(plan: AggregatePlan) -> "Workspace":
    from hermes_pipelines.analytics.workspace import Workspace

    aggregate, lake = plan.aggregate, plan.lake
    salt = " ".join(
        lake.get_table_version(table) for table in aggregate.inputs if table != "holdings"
    )
    return Workspace(lake, get_module_path(aggregate.compute), plan.variant, salt)


def stage_aggregate(plan: AggregatePlan, force: bool = False) -> StagedAggregate:
    """Compute and check the result. With `force`, reuse no cached period."""
    aggregate = plan.aggregate
    with open_workspace(plan) as workspace:
        workspace.reuse_partitions = not force
        passed = False
        try:
            if "holdings" in aggregate.inputs:
                workspace.cache_filing_selections()
            result = aggregate.compute(workspace)
            differences, totals = _run_checks(aggregate, workspace, result)
            passed = not any(differences.values())
        finally:
            if not passed:
                workspace.delete_cached_partitions()
    computed_periods, reused_periods = (
        workspace.computed_periods,
        workspace.reused_periods - workspace.computed_periods,
    )
    return StagedAggregate(
        _wrap_in_envelope(plan, result),
        differences,
        totals,
        len(computed_periods),
        len(reused_periods),
    )


def _run_checks(
    aggregate: Aggregate, workspace: "Workspace", result: Result
) -> tuple[dict[str, list[str]], dict[str, ComparedTotals]]:
    differences, totals = {}, {}
    for index, check in enumerate(list_checks(aggregate)):
        with record_compared_totals() as totals[check.name]:
            differences[check.name] = check.find_differences(workspace, result)
        if not totals[check.name]:  # it compares no totals, so show the size of its input
            totals[check.name] = {"rows in result": len(result.get("rows", ()))}
        if index == 0 and differences[check.name]:  # the other checks assume the declared schema
            break
    return differences, totals


def encode_payload(aggregate: Aggregate, document: dict[str, Any]) -> tuple[bytes, bytes | None]:
    """Return the JSON values for the key and, if the payload is a bare array, `<key>:meta`."""
    if not aggregate.bare_array:
        return msgspec.json.encode(document), None
    envelope = {name: value for name, value in document.items() if name != "rows"}
    return msgspec.json.encode(document["rows"]), msgspec.json.encode(envelope)


def _wrap_in_envelope(plan: AggregatePlan, result: Result) -> dict[str, Any]:
    return Payload(
        name=plan.aggregate.name,
        schema_version=plan.aggregate.schema_version,
        generated_at=datetime.now(UTC),
        data_version=plan.data_version,
        sample=plan.sample,
        rows=result.get("rows", []),
        extras={name: value for name, value in result.items() if name != "rows"},
    ).to_document()
