"""The refresh steps shared by all projections: compare versions, check approval, stage, write."""

from collections.abc import Callable

from hermes_pipelines.analytics.staging import MISSING_INPUT_MESSAGES
from hermes_pipelines.operations.publishing import (
    UNCHANGED_DETAIL,
    PublishResult,
    check_write_approval,
    may_delete_shared_data,
)
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.data_versions import StoreName
from hermes_pipelines.stores.lake.manifest import LakeSnapshot

_JOB_NAMES: dict[StoreName, str] = {
    "graph": "holdings_graph",
    "query_database": "holdings_graph",
    "documents": "fund_documents",
}
UNFINISHED_VERSION = ""
"""The live version of a store whose last write did not finish."""

StoreWriter = Callable[[], str | None]
"""Writes to the store, and optionally returns a sentence that summarizes the write."""

_NO_INPUT_RESULT = PublishResult("no input", MISSING_INPUT_MESSAGES["holdings"])


def refresh_projection(
    settings: Settings,
    store: StoreName,
    lake: LakeSnapshot,
    live_version: str | None,
    version: str,
    prepare_write: Callable[[], StoreWriter],
    force: bool = False,
) -> PublishResult:
    """Bring `store` from `live_version` to `version`, if the job's autonomy level allows it.

    `prepare_write` stages and checks the data without modifying the store, and returns the function
    that writes it. Raises ReconciliationError if a check fails. With `force`, a store that is at
    `version` is written too.
    """
    job_name, summary = _JOB_NAMES[store], _format_summary(lake)
    if force and live_version:
        live_version = UNFINISHED_VERSION

    if not _needs_refresh(lake, live_version, version):
        data_versions.ensure_cache_version(settings, store, live_version or None)
        return (
            PublishResult("unchanged", UNCHANGED_DETAIL, version)
            if lake.periods
            else _NO_INPUT_RESULT
        )
    if blocked_result := check_write_approval(settings, job_name, version, summary):
        return blocked_result
    write = prepare_write()
    # An operator may have changed the level during a long build.
    if blocked_result := check_write_approval(settings, job_name, version, summary):
        return blocked_result
    detail = " ".join(filter(None, [summary, write(), "All totals reconcile."]))
    return PublishResult("published", detail, version) if lake.periods else _NO_INPUT_RESULT


def _needs_refresh(lake: LakeSnapshot, live_version: str | None, expected_version: str) -> bool:
    if lake.periods:
        return live_version != expected_version
    return live_version not in (None, expected_version) and may_delete_shared_data(lake.revision)


def _format_summary(lake: LakeSnapshot) -> str:
    if not (periods := lake.manifest.periods.values()):
        return "No filing is loaded any more, so this empties the store."
    filing_count, position_count = (
        sum(period.fund_count for period in periods),
        sum(period.position_count for period in periods),
    )
    return f"Filings: {filing_count:,}. Positions: {position_count:,}."
