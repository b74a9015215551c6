"""Synchronize the lake's Neo4j sources with the current result of the user's query."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock
from neo4j import READ_ACCESS
from neo4j.exceptions import Neo4jError, TransientError

from hermes_pipelines.errors import FatalError, InvalidDataError, ServiceDown
from hermes_pipelines.ingest import READER_VERSION
from hermes_pipelines.ingest.neo4j_source.cleaning import write_month
from hermes_pipelines.ingest.neo4j_source.reader import (
    SpooledMonth,
    find_candidate_months,
    read_month,
)
from hermes_pipelines.ingest.reports import ProgressCallback, ignore_progress
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines.stores.lake.commit import commit_changes
from hermes_pipelines.stores.lake.manifest import (
    NEO4J_ID_PREFIX,
    LakeSource,
    compute_fingerprint,
    lock_lake,
    read_snapshot,
)
from hermes_pipelines.stores.lake_integrity import get_mirror_marker_path

QueryValidator = Callable[[str], str]
"""Returns the query text to send, or raises InvalidDataError if it is not read-only."""

_FETCH_ROWS = 10_000
_WRITER_TIMEOUT_SECS = 30
_MAX_EXCLUSION_MESSAGES = 200
_NO_ROWS_MESSAGE = (
    "it returned no rows. If your graph stores dates as strings, compare with "
    "toString($first_day) and toString($last_day); if as datetimes, compare their date(...)."
)


@dataclass
class MirrorResult:
    changes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def mirror_holdings(
    settings: Settings, validate_query: QueryValidator, progress: ProgressCallback = ignore_progress
) -> MirrorResult:
    """Update all changed months in one atomic commit."""
    path, server = settings.neo4j_source_query, neo4j.get_source_server(settings)
    if not (path and server):
        raise FatalError("NEO4J_SOURCE_QUERY needs a server. Set NEO4J_SOURCE_URI or NEO4J_URI.")
    try:
        query = _load_query(path, validate_query)
        with FileLock(settings.ensure_directory("locks") / "neo4j-source.lock"):
            with server.open_session(READ_ACCESS) as marker_session:
                staged_months, _ = neo4j.read_consistent_snapshot(
                    marker_session,
                    lambda: _StagedMonths(settings, _read_months(server, query, progress)),
                    _WRITER_TIMEOUT_SECS,
                )
            changes = staged_months.commit_months()
    except TransientError as error:
        raise ServiceDown(
            f"Neo4j at {server} aborted the query in {path}: {error.message}"
        ) from None
    except (InvalidDataError, Neo4jError) as error:
        cause = error.message if isinstance(error, Neo4jError) else error
        raise InvalidDataError(
            f"The query in {path} cannot be used, so nothing changed: {cause}"
        ) from None
    empty_warnings = (
        []
        if staged_months.source_ids or staged_months.problems
        else [f"{path.name}: {_NO_ROWS_MESSAGE}"]
    )
    return MirrorResult(changes, staged_months.problems + empty_warnings)


def _load_query(path: Path, validate_query: QueryValidator) -> str:
    try:
        query = validate_query(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InvalidDataError(
            f"it cannot be read ({error.strerror}). Check NEO4J_SOURCE_QUERY."
        ) from None
    except UnicodeDecodeError:
        raise InvalidDataError("it is not UTF-8 text. Save it as UTF-8.") from None
    if not ("first_day" in query and "last_day" in query):
        raise InvalidDataError(
            "it must restrict period_end_date to between $first_day and $last_day."
        )
    return query


def _read_months(
    server: neo4j.Neo4jServer, query: str, progress: ProgressCallback
) -> Iterator[SpooledMonth]:
    with server.open_session(READ_ACCESS, fetch_size=1) as session:
        month_ends = list(find_candidate_months(session, query, datetime.now(UTC).year))
    with (
        server.open_session(READ_ACCESS, fetch_size=_FETCH_ROWS) as session,
        tempfile.TemporaryDirectory(prefix="hermes-pipelines-") as spool_directory,
    ):
        for index, month_end in enumerate(month_ends):
            progress("Reading Neo4j", index / len(month_ends))
            if month := read_month(session, query, month_end, Path(spool_directory)):
                yield month
                month.spool_path.unlink()


class _StagedMonths:
    """The graph's months. Those that are new to the lake are written but not yet committed."""

    def __init__(self, settings: Settings, months: Iterator[SpooledMonth]) -> None:
        self._settings = settings
        self._new_sources: list[tuple[LakeSource, pa.Table]] = []
        self.source_ids: set[str] = set()
        self.problems: list[str] = []
        lake = read_snapshot(settings)
        for month in months:
            source_id = NEO4J_ID_PREFIX + compute_fingerprint(
                month.last_day, month.digest, READER_VERSION
            )
            if loaded_source := lake.manifest.sources.get(source_id):
                self.source_ids.add(source_id)
                self.problems += loaded_source.exclusions
            else:
                self._stage_month(month, source_id, lake.root)

    def commit_months(self) -> list[str]:
        with lock_lake(self._settings) as lake:
            stale_sources = [
                source
                for source in lake.list_sources("holdings")
                if source.id.startswith(NEO4J_ID_PREFIX) and source.id not in self.source_ids
            ]
            new_sources = [source for source, _ in self._new_sources]
            removed_ids = [source.id for source in stale_sources] + [
                id_ for id_ in lake.manifest.rejected_files if id_.startswith(NEO4J_ID_PREFIX)
            ]
            if new_sources or removed_ids:
                filings = (
                    pa.concat_tables(table for _, table in self._new_sources)
                    if new_sources
                    else None
                )
                commit_changes(lake, new_sources, filings, removed_ids)
            if self.source_ids:
                get_mirror_marker_path(self._settings).touch()
            else:
                get_mirror_marker_path(self._settings).unlink(missing_ok=True)
        removed_names = {source.name for source in stale_sources} - {
            source.name for source in new_sources
        }
        load_messages = [f"loaded: {source.name} ({source.summary})" for source in new_sources]
        return load_messages + [f"removed: {name}" for name in sorted(removed_names)]

    def _stage_month(self, month: SpooledMonth, source_id: str, root: Path) -> None:
        filings, exclusions = write_month(month, source_id, root)
        name = f"{NEO4J_ID_PREFIX}{month.last_day:%Y-%m}"
        if (omitted_count := len(exclusions) - _MAX_EXCLUSION_MESSAGES) > 0:
            exclusions[-omitted_count:] = [f"{name}: {omitted_count:,} more filings were excluded"]
        self.problems += exclusions
        if not filings:
            return
        source = LakeSource(
            id=source_id,
            name=name,
            table="holdings",
            loaded_at=datetime.now(UTC),
            reader_version=READER_VERSION,
            row_count=pc.sum(filings["positions"]).as_py(),
            filing_count=len(filings),
            periods=(month.last_day,),
            exclusions=tuple(exclusions),
        )
        self.source_ids.add(source_id)
        self._new_sources.append((source, filings))
