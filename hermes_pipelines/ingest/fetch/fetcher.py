"""Fetch on request or at the start of a run. Heavy imports are deferred until needed."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from hermes_pipelines.errors import FatalError, HermesError, InvalidDataError
from hermes_pipelines.ingest.fetch import fetch_schedule
from hermes_pipelines.ingest.fetch.targets import (
    FetchTarget,
    FundTarget,
    QuarterTarget,
    parse_target_names,
)
from hermes_pipelines.ingest.reports import LoadReport, ProgressCallback, ignore_progress
from hermes_pipelines.reference.indices import MarketIndex
from hermes_pipelines.settings import Settings

_STALE_DOWNLOAD_AGE_SECS = 7 * 24 * 3600


def fetch_due_targets(
    settings: Settings,
    now: datetime,
    is_scheduled: bool,
    progress: ProgressCallback = ignore_progress,
) -> list[LoadReport]:
    """Fetch the targets in HERMES_FETCH. A scheduled run fetches only those that are due."""
    if settings.is_sample or not settings.fetch:
        return []
    try:
        targets = parse_target_names(settings.fetch.split(","), now.date())
    except InvalidDataError as error:
        return [LoadReport(Path("HERMES_FETCH"), "refused", reason=str(error))]
    if is_scheduled:
        targets = fetch_schedule.filter_due_targets(targets, now, settings)
    return fetch_targets(targets, settings, now, progress, skip_unloaded=True) if targets else []


def fetch_targets(
    targets: Sequence[FetchTarget],
    settings: Settings,
    now: datetime,
    progress: ProgressCallback = ignore_progress,
    skip_unloaded: bool = False,
) -> list[LoadReport]:
    """Download and load `targets`. A failed target is reported and does not stop the others."""
    from filelock import FileLock

    if settings.is_sample:
        raise FatalError(
            "A sample data directory never fetches. Set HERMES_DATA_DIR to another directory."
        )
    indices = [target for target in targets if isinstance(target, MarketIndex)]
    sec_targets = [target for target in targets if not isinstance(target, MarketIndex)]
    reports: list[LoadReport] = []
    # The lock applies the rate limit across all processes that share the data directory.
    with FileLock(settings.ensure_directory("locks") / "fetch.lock"):
        _delete_stale_downloads(settings.ensure_directory("downloads"))
        for group_name, group_targets, group_reports in (
            ("indices", indices, _fetch_from_yahoo(indices, settings, now, progress)),
            (
                "filings",
                sec_targets,
                _fetch_from_sec(sec_targets, settings, now, progress, skip_unloaded),
            ),
        ):
            try:
                for report in group_reports if group_targets else ():
                    reports.append(report)
            except HermesError as error:
                # The service is unavailable, so skip its remaining targets.
                reports.append(
                    LoadReport(Path(f"Fetching {group_name}"), "refused", reason=str(error))
                )
    return reports


def _fetch_from_yahoo(
    indices: list[MarketIndex], settings: Settings, now: datetime, progress: ProgressCallback
) -> Iterator[LoadReport]:
    from hermes_pipelines.ingest.fetch import index_history, yahoo

    with yahoo.create_client(settings) as client:
        for completed_count, index in enumerate(indices):
            progress(f"Fetching {index.name}", completed_count / len(indices))
            try:
                report, latest_close_date = index_history.fetch_index(client, index, now, settings)
            except InvalidDataError as error:
                report, latest_close_date = _build_rejection_report(index, error), None
            fetch_schedule.save_fetch_record(
                index,
                fetch_schedule.FetchRecord(now, latest_close_date if report.source else None),
                settings,
            )
            yield report


def _fetch_from_sec(
    targets: list[QuarterTarget | FundTarget],
    settings: Settings,
    now: datetime,
    progress: ProgressCallback,
    skip_unloaded: bool,
) -> Iterator[LoadReport]:
    from hermes_pipelines.ingest.fetch import sec
    from hermes_pipelines.ingest.fetch.holdings import HoldingsFetcher

    with sec.create_client(settings) as client:
        fetcher = HoldingsFetcher(client, settings, progress, skip_unloaded)
        for target in targets:
            try:
                if isinstance(target, QuarterTarget):
                    yield from fetcher.fetch_quarter(target)
                else:
                    yield from fetcher.fetch_fund(target)
            except InvalidDataError as error:
                yield _build_rejection_report(target, error)
            fetch_schedule.save_fetch_record(target, fetch_schedule.FetchRecord(now), settings)


def _build_rejection_report(target: FetchTarget, error: InvalidDataError) -> LoadReport:
    return LoadReport(Path(target.name.replace("/", " ")), "refused", reason=str(error))


def _delete_stale_downloads(download_directory: Path) -> None:
    for file in download_directory.iterdir():
        if file.stat().st_mtime < time.time() - _STALE_DOWNLOAD_AGE_SECS:
            file.unlink()
