"""Describe the lake's content at one revision.

This module has no slow imports, because a run with nothing to do needs no other lake module.
"""

import hashlib
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from hermes_pipelines.errors import CheckFailedError, FatalError
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.checksums import find_damaged_files
from hermes_pipelines.stores.lake.retention import ReaderLease

FORMAT_VERSION = 2
MANIFEST_FILE_NAME = "manifest.json"
_MAX_COMMIT_TIMES = 200
MIN_MARKET_WIDE_FUNDS = 1000
NEO4J_ID_PREFIX = "neo4j-"
"""Starts the id of a source that mirrors a month of the user's Neo4j, and so has no raw file."""
REBUILD_REMEDY = (
    "Run `hermes-pipelines refresh` to rebuild it; `ingest` must not be paused, held or at L1."
)

InputTable = Literal["holdings", "companies", "index_closes", "fund_tickers"]


class DamagedLakeError(CheckFailedError):
    """A file of the lake is missing or damaged. The next ingest run rebuilds it."""


def compute_fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


class LoadOptions(Struct, frozen=True, omit_defaults=True):
    """User-supplied options for what a market file does not specify itself."""

    name: str | None = None
    unit: str | None = None
    dates: str | None = None
    decimal: str | None = None
    country: str | None = None
    columns: tuple[tuple[str, str], ...] = ()
    """Pairs of field name and heading. An empty heading ignores the field."""
    encoding: str | None = None
    timezone: str | None = None


class LakeSource(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One loaded file."""

    id: str
    """The content hash."""
    name: str
    loaded_from: str = ""
    """The path that the user supplied. Empty for a file that was re-read from `raw/`."""
    table: InputTable
    loaded_at: datetime
    reader_version: int
    format_version: int = 1
    """The lake format of its rows. The files of an older format lack the later columns."""
    row_count: int = msgspec.field(name="rows")
    options: LoadOptions = LoadOptions()
    filing_count: int = msgspec.field(name="filings", default=0)
    periods: tuple[date, ...] = ()
    file: str | None = None
    """A market file's Parquet table. Holdings are stored by period instead."""
    exclusions: tuple[str, ...] = msgspec.field(name="set_aside", default=())
    notes: tuple[str, ...] = ()
    fund_count: int = 0
    """An SEC data set's number of distinct funds. 0 for any other source."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id[:12]})"

    @property
    def is_market_wide(self) -> bool:
        return self.fund_count >= MIN_MARKET_WIDE_FUNDS

    @property
    def summary(self) -> str:
        if self.table != "holdings":
            return f"{self.row_count:,} {self.table.replace('_', ' ')}"
        period_range = " to ".join(dict.fromkeys(map(str, (self.periods[0], self.periods[-1]))))
        filings_text = f"{self.filing_count:,} filing{'' if self.filing_count == 1 else 's'}"
        holdings_text = f"{self.row_count:,} holding{'' if self.row_count == 1 else 's'}"
        return f"{filings_text}, {holdings_text}, {period_range}"


class RejectedFile(Struct, frozen=True):
    """A loaded file that a rebuild could not read. If it is also a source, its rows were kept."""

    id: str
    name: str
    cause: str
    tables: tuple[InputTable, ...]
    """The tables that it may belong to."""
    reader_version: int = 0
    """The reader that rejected it. 0 if the raw file is missing or damaged: each run retries it."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id[:12]})"

    @property
    def summary(self) -> str:
        return "rejected by a rebuild"


class FilingWarning(Struct, frozen=True):
    source_ids: tuple[str, ...]
    """The sources of the filings concerned. In a tie, the effective filing's is first."""
    message: str


class LakePeriod(Struct, frozen=True):
    fingerprint: str
    """Changes only when the effective filings, their funds or their reader version change."""
    filings_file: str
    segments: dict[str, bool]
    """Each holdings file, and whether it contains an effective filing."""
    fund_count: int = msgspec.field(name="funds")
    position_count: int = msgspec.field(name="positions")
    ties: tuple[FilingWarning, ...] = ()
    discrepancies: tuple[FilingWarning, ...] = ()
    """The effective filings whose positions contradict their stated totals."""


class LakeManifest(Struct, frozen=True):
    format_version: int = FORMAT_VERSION
    revision: int = 0
    """Incremented by each commit."""
    sources: dict[str, LakeSource] = {}
    periods: dict[date, LakePeriod] = {}
    commit_times: tuple[float, ...] = ()
    """The Unix times of the latest revisions, strictly increasing, to measure staleness."""
    retired_files: tuple[str, ...] = ()
    """Files of earlier revisions, which are deleted once no reader needs them."""
    rejected_files: dict[str, RejectedFile] = {}
    checksums: dict[str, int] = {}
    """The CRC-32 of each live file. Empty in format 1."""

    def list_live_files(self) -> set[str]:
        files = {source.file for source in self.sources.values() if source.file}
        for period in self.periods.values():
            files |= {period.filings_file, *period.segments}
        return files

    def find_periods_of(self, files: Collection[str]) -> set[date]:
        return {
            day
            for day, period in self.periods.items()
            if not {period.filings_file, *period.segments}.isdisjoint(files)
        }

    def find_sources_of(self, files: Collection[str]) -> set[str]:
        """Return the ids of the sources that must be read again to replace `files`."""
        days = self.find_periods_of(files)
        return {
            source.id
            for source in self.sources.values()
            if source.file in files or not days.isdisjoint(source.periods)
        }

    def has_untimed_commits(self) -> bool:
        """Return whether release 0.1.0, which recorded no commit times, wrote to this lake."""
        return len(self.commit_times) < min(self.revision, _MAX_COMMIT_TIMES)

    def build_next_commit_times(self) -> tuple[float, ...]:
        commit_time = max(time.time(), max(self.commit_times, default=0) + 0.001)
        return (*self.commit_times, commit_time)[-_MAX_COMMIT_TIMES:]


class LakeSnapshot(Struct, frozen=True):
    root: Path
    manifest: LakeManifest
    lease: ReaderLease | None = None
    """Keeps the files on disk. Retain the snapshot for as long as its files are read."""

    @property
    def revision(self) -> int:
        return self.manifest.revision

    @property
    def periods(self) -> list[date]:
        return sorted(self.manifest.periods)

    @property
    def has_older_format(self) -> bool:
        return any(
            source.format_version < FORMAT_VERSION for source in self.manifest.sources.values()
        )

    def list_damaged_files(self) -> list[str]:
        """List the live files that are missing or fail their checksum, relative to `root`."""
        files, checksums = self.manifest.list_live_files(), self.manifest.checksums
        return find_damaged_files(self.root, {file: checksums.get(file) for file in files})

    def verify_files(self) -> None:
        if damaged_files := self.list_damaged_files():
            raise DamagedLakeError(
                f"{self.root / damaged_files[0]} is missing or damaged. {REBUILD_REMEDY}"
            )

    def list_ties(self) -> list[FilingWarning]:
        return [tie for day in self.periods for tie in self.manifest.periods[day].ties]

    def list_discrepancies(self) -> list[FilingWarning]:
        periods = self.manifest.periods
        return [warning for day in self.periods for warning in periods[day].discrepancies]

    def list_sources(self, table: InputTable) -> list[LakeSource]:
        sources = (source for source in self.manifest.sources.values() if source.table == table)
        return sorted(sources, key=lambda source: source.id)

    def has_table(self, table: InputTable) -> bool:
        return bool(self.manifest.periods if table == "holdings" else self.list_sources(table))

    def get_table_version(self, table: InputTable) -> str:
        """Return a fingerprint of the content of `table`, independent of load order."""
        if table == "holdings":
            periods = self.manifest.periods
            return compute_fingerprint(
                [(day, periods[day].fingerprint) for day in self.periods],
                # These decide which funds are current, even if none of their filings is effective.
                *(source.id for source in self.list_sources(table) if source.is_market_wide),
            )
        return compute_fingerprint(
            [
                (source.id, source.name, source.options, source.reader_version)
                for source in self.list_sources(table)
            ]
        )

    def list_filings_files(self, periods: list[date]) -> list[Path]:
        return [self.root / self.manifest.periods[day].filings_file for day in periods]

    def list_holdings_files(self, periods: list[date]) -> list[Path]:
        """List the holdings files. They may contain superseded filings: filter by `filing_key`."""
        segments = (self.manifest.periods[day].segments for day in periods)
        return [
            self.root / file
            for files in segments
            for file, is_effective in files.items()
            if is_effective
        ]


class _ManifestHeader(Struct):
    format_version: int


def read_snapshot(settings: Settings) -> LakeSnapshot:
    root = settings.ensure_directory("lake")
    lease = ReaderLease(root)  # first, so that no file of the manifest is deleted in between
    return LakeSnapshot(root, _read_manifest(root), lease)


def _read_manifest(root: Path) -> LakeManifest:
    path = root / MANIFEST_FILE_NAME
    try:
        content = path.read_bytes()
        format_version = msgspec.json.decode(content, type=_ManifestHeader).format_version
        if format_version > FORMAT_VERSION:
            raise FatalError(
                f"{path} has format {format_version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade hermes-pipelines."
            )
        return msgspec.json.decode(content, type=LakeManifest)
    except FileNotFoundError:
        return LakeManifest()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedLakeError(f"{path} is corrupt ({error}). {REBUILD_REMEDY}") from None


@contextmanager
def lock_lake(settings: Settings, *, reset_if_corrupt: bool = False) -> Iterator[LakeSnapshot]:
    """Acquire the lake's write lock and yield a snapshot read under it.

    With `reset_if_corrupt`, a corrupt manifest is renamed, which leaves the lake empty.
    """
    from filelock import FileLock

    with FileLock(settings.ensure_directory("locks") / "lake.lock"):
        root = settings.ensure_directory("lake")
        try:
            manifest = _read_manifest(root)
        except DamagedLakeError:
            if not reset_if_corrupt:
                raise
            (root / MANIFEST_FILE_NAME).replace(root / f"{MANIFEST_FILE_NAME}.corrupt")
            manifest = LakeManifest()
        yield LakeSnapshot(root, manifest)
