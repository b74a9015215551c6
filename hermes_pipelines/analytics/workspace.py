"""The lake connection that an aggregate computes with, which caches results on disk."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from hermes_pipelines.analytics import partitions
from hermes_pipelines.analytics.duckdb_files import (
    build_parquet_scan,
    disable_join_reordering,
    write_parquet,
)
from hermes_pipelines.analytics.lake_connection import LakeConnection, read_shared_sql
from hermes_pipelines.analytics.versions import compute_code_version
from hermes_pipelines.schemas import (
    Row,
)
from hermes_pipelines.stores.lake.manifest import LakeSnapshot, compute_fingerprint

if TYPE_CHECKING:
    pass

_MAX_CONCURRENT_PERIODS = 2  # one period's planning and writing leave cores idle
_PartitionWriter = Callable[[Path, date, str], None]


class Workspace(LakeConnection):
    def __init__(
        self, lake: LakeSnapshot, module_path: Path, variant: Any = None, cache_salt: str = ""
    ) -> None:
        """Open a connection with the views and macros of `lake`.

        `module_path` is the caller's file, which locates its SQL files and gives its code version.
        `cache_salt` identifies any other input that the results of `by_period` depend on.
        """
        super().__init__(lake, module_path)
        self.variant = variant
        self.reuse_partitions = True
        self.computed_periods: set[date] = set()
        self.reused_periods: set[date] = set()
        self._cache_salt = cache_salt
        self._partition_paths: list[Path] = []
        self._setup_lock = threading.Lock()

    def cache_view(self, view: str, version: str) -> None:
        """Replace `view` with a table of its rows, which are cached on disk for all workspaces.

        `version` must change with the view's code and with its inputs.
        """
        cache_directory = self.lake.root / "partials" / view
        cache_directory.mkdir(parents=True, exist_ok=True)
        path = cache_directory / f"all-{compute_fingerprint(version, duckdb.__version__)}.parquet"
        if not (self.reuse_partitions and partitions.reuse_file(path)):
            write_parquet(self.db, f"FROM {view}", path)
            partitions.delete_unused_partitions(cache_directory, current_paths={path})
        self._partition_paths.append(path)
        self.db.execute(f"DROP VIEW {view}")
        self.create_table(view, f"FROM {build_parquet_scan([path])}")

    def cache_filing_selections(self) -> None:
        """Compute the views that compare all filings once per lake version, not once per query."""
        version = compute_fingerprint(
            compute_code_version(Path(__file__)),
            self.lake.get_table_version("holdings"),
            # Superseded filings are inputs too, and the table version does not cover them.
            [path.name for path in self.lake.list_filings_files(self.lake.periods)],
        )
        for view in ("current_filing_keys", "quarter_view", "quarters"):
            self.cache_view(view, version)

    def by_period(self, view: str, query: str, periods: Sequence[date] | None = None) -> None:
        """Run `query` on each period separately, and create `view` as the union of the results.

        Each period's result is cached on disk as a partition, and reused until its filings or the
        code change.
        """
        self._create_partitioned_view(view, query, periods, self._write_period_partition)

    def by_filing(
        self,
        view: str,
        query: str,
        periods: Sequence[date] | None = None,
        setup: str | None = None,
    ) -> None:
        """Like `by_period`, but after a change run `query` only on the filings that changed.

        Each result row must have a `filing_key` and depend on that filing alone, so not on
        `notional_usd` or `exchange_rates`. The statements of `setup` run on the same filings before
        `query`, one period at a time, so they can add to a table that all periods share.
        """
        write_partition = partial(self._write_filing_partition, setup=setup)
        self._create_partitioned_view(view, query, periods, write_partition)

    def by_selected_filing(self, view: str, query: str, selection: str) -> None:
        """Like `by_filing`, but only for the filings that the query `selection` returns.

        `selection` has `filing_key`, `period_end_date` and `input_keys`, the list of filings that
        `query` sees for it. A filing's rows are recomputed when one of those changes.
        """
        table = f"{view}_versions"
        self.create_table(table, read_shared_sql("selected_versions.sql").format(selection))
        period_rows = self.rows(
            "SELECT period_end_date, bit_xor(hash(filing_key, content_version)) AS version, "
            f"list_distinct(flatten(list(input_periods))) AS inputs FROM {table} GROUP BY ALL"
        )
        input_periods = {row["period_end_date"]: sorted(row["inputs"]) for row in period_rows}
        # The view takes its columns from the partitions, so an empty selection needs one too.
        fingerprints = {row["period_end_date"]: str(row["version"]) for row in period_rows} or {
            self.lake.periods[-1]: "empty"
        }

        def write_partition(path: Path, day: date, query_text: str) -> None:
            old_path = partitions.find_older_partition(path) if self.reuse_partitions else None
            with self.db.cursor() as cursor:
                versions_query = f"FROM {table} WHERE period_end_date = '{day}'"
                write_parquet(cursor, versions_query, partitions.get_versions_path(path))
            self._write_changed_filings(
                path, old_path, input_periods.get(day, []), query_text, "unnest(input_keys)"
            )

        self._create_partitioned_view(view, query, [*fingerprints], write_partition, fingerprints)

    def _create_partitioned_view(
        self,
        view: str,
        query: str,
        periods: Sequence[date] | None,
        write_partition: _PartitionWriter,
        fingerprints: dict[date, str] | None = None,
    ) -> None:
        query_text = self.read_sql(query)
        cache_directory = self.lake.root / "partials" / view
        cache_directory.mkdir(parents=True, exist_ok=True)
        # A partition may store DuckDB hashes, which can differ between its versions.
        code_key = compute_fingerprint(
            query_text,
            compute_code_version(self._module_path),
            self._cache_salt,
            duckdb.__version__,
        )
        fingerprints = fingerprints or {
            day: period.fingerprint for day, period in self.lake.manifest.periods.items()
        }
        partition_paths = {
            day: cache_directory / f"{day}-{code_key}-{fingerprint}.parquet"
            for day, fingerprint in fingerprints.items()
        }
        days = self.lake.periods if periods is None else periods
        files = [partition_paths[day] for day in days]
        largest_first = sorted(
            days, key=lambda day: -self.lake.manifest.periods[day].position_count
        )
        with disable_join_reordering(self.db), ThreadPoolExecutor(_MAX_CONCURRENT_PERIODS) as pool:
            list(
                pool.map(
                    lambda day: self._ensure_partition(
                        partition_paths[day], day, query_text, write_partition
                    ),
                    largest_first,
                )
            )
        self._partition_paths += files
        self.db.execute(f"CREATE VIEW {view} AS FROM {build_parquet_scan(files)}")
        partitions.delete_unused_partitions(
            cache_directory, current_paths=set(partition_paths.values())
        )

    def current_view(self, rankable: str = "FROM filings") -> list[date]:
        """Create `current_filings`, and return its periods, oldest first.

        The view has the filings of the current view whose `filing_key` the query `rankable`
        returns. A fund whose current filing has nothing to rank never falls back to an older one.
        """
        self.create_table(
            "rankable_keys",
            f"FROM current_filing_keys SEMI JOIN ({self.read_sql(rankable)}\n) USING (filing_key)",
        )
        # A view, since a table would read every column of the filings of all periods.
        self.db.execute(
            "CREATE VIEW current_filings AS FROM filings SEMI JOIN rankable_keys USING (filing_key)"
        )
        period_rows = self.rows("SELECT DISTINCT period_end_date FROM current_filings ORDER BY 1")
        return [row["period_end_date"] for row in period_rows]

    def summarize_current_filings(self) -> Row:
        """Return the values of `columns.CURRENT_VIEW_FACTS`. Call `current_view` first."""
        [summary] = self.rows(
            "SELECT count(*) AS current_funds, min(period_end_date) AS oldest_as_of, "
            "max(period_end_date) AS newest_as_of FROM current_filings"
        )
        return summary

    def delete_cached_partitions(self) -> None:
        """Delete the partitions that this workspace used, so that the next run recomputes them."""
        for path in self._partition_paths:
            partitions.delete_partition(path)

    def _ensure_partition(
        self, path: Path, day: date, query: str, write_partition: _PartitionWriter
    ) -> None:
        if self.reuse_partitions and partitions.reuse_file(path):
            self.reused_periods.add(day)
        else:
            write_partition(path, day, query)
            self.computed_periods.add(day)

    def _write_period_partition(self, path: Path, day: date, query: str) -> None:
        with self.open_period_cursor([day]) as cursor:
            write_parquet(cursor, query, path)

    def _run_setup(self, cursor: duckdb.DuckDBPyConnection, setup: str | None) -> None:
        if setup:
            with self._setup_lock:
                cursor.execute(self.read_sql(setup))

    def _write_filing_partition(self, path: Path, day: date, query: str, setup: str | None) -> None:
        versions_path = partitions.get_versions_path(path)
        old_path = partitions.find_older_partition(path) if self.reuse_partitions else None
        with self.open_period_cursor([day]) as cursor:
            write_parquet(cursor, "FROM filing_versions", versions_path)
            if not old_path:
                self._run_setup(cursor, setup)
                return write_parquet(cursor, query, path)
        return self._write_changed_filings(path, old_path, [day], query, "filing_key", setup)

    def _write_changed_filings(
        self,
        path: Path,
        old_path: Path | None,
        periods: list[date],
        query: str,
        input_keys: str,
        setup: str | None = None,
    ) -> None:
        """Copy the unchanged filings' rows from `old_path`, and run `query` for the others.

        `input_keys` is an expression over the versions file: the filings that `query` must see.
        """
        changed = f"FROM {build_parquet_scan([partitions.get_versions_path(path)])} AS new_versions"
        if old_path:
            old_versions = build_parquet_scan([partitions.get_versions_path(old_path)])
            changed, unchanged = (
                f"{changed} {join_type} JOIN {old_versions} AS old_versions "
                "USING (filing_key, content_version)"
                for join_type in ("ANTI", "SEMI")
            )
            query = (
                f"FROM ({query}\n) UNION ALL FROM {build_parquet_scan([old_path])} "
                f"WHERE filing_key IN (SELECT filing_key {unchanged})"
            )
        with self.open_filings_cursor(periods, f"SELECT {input_keys} {changed}") as cursor:
            self._run_setup(cursor, setup)
            write_parquet(cursor, query, path)
