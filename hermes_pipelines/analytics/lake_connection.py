"""A DuckDB connection over one snapshot of the lake.

Queries can use `filings` (one per fund and period), `filing_parts`,
`holdings`, `positions`, `control_totals`,
`current_view`, `quarter_view`, `quarters`, `months`, `companies`, `index_closes`,
`fund_tickers` and the macros; see `sql/`.
"""

import os
import shutil
import tempfile
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import msgspec

from hermes_pipelines.analytics.duckdb_files import (
    build_empty_relation,
    build_parquet_scan,
    quote_path,
)
from hermes_pipelines.schemas import (
    COMPANIES,
    FUND_TICKERS,
    HOLDINGS,
    INDEX_CLOSES,
    Row,
    Table,
)
from hermes_pipelines.stores.lake.layout import STORED_FILINGS
from hermes_pipelines.stores.lake.manifest import LakeSnapshot

if TYPE_CHECKING:
    import pyarrow as pa

_SHARED_SQL_DIRECTORY = Path(__file__).parent / "sql"
_MEMORY_LIMIT = "1GB"  # above this, DuckDB spills to disk
_MAX_THREADS = 4  # each thread needs a share of that memory that cannot spill


class LakeConnection:
    def __init__(self, lake: LakeSnapshot, module_path: Path) -> None:
        """Open a connection with the views and macros of `lake`.

        `module_path` is the caller's file, which locates its SQL files.
        """
        self.lake = lake
        self._module_path = module_path
        self._spill_directory = tempfile.mkdtemp(prefix="hermes-pipelines-")
        self.db = duckdb.connect(
            config={
                "memory_limit": _MEMORY_LIMIT,
                "threads": min(os.cpu_count() or 1, _MAX_THREADS),
                "temp_directory": self._spill_directory,
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        self.db.execute("SET enable_progress_bar = false")
        self.db.execute(read_shared_sql("macros.sql"))
        self.create_conversion_macros("memory")
        self._create_market_view(COMPANIES)
        self._create_market_view(INDEX_CLOSES)
        tickers = self._build_lake_scan(FUND_TICKERS, self._list_table_files(FUND_TICKERS))
        self.db.execute(f"CREATE VIEW fund_tickers AS SELECT DISTINCT * FROM {tickers}")
        self.create_table_from_rows(
            "source_names",
            [
                {
                    "source_id": source.id,
                    "source_name": source.name,
                    "reader_version": source.reader_version,
                    "is_market_wide": source.is_market_wide,
                }
                for source in lake.list_sources("holdings")
            ],
            {
                "source_id": "VARCHAR",
                "source_name": "VARCHAR",
                "is_market_wide": "BOOLEAN",
                "reader_version": "BIGINT",
            },
        )
        self._create_stored_views(self.db, lake.periods)
        for file_name in ("holdings.sql", "data_sets.sql", "quarters.sql", "current_view.sql"):
            self.db.execute(read_shared_sql(file_name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()
        shutil.rmtree(self._spill_directory, ignore_errors=True)

    def read_sql(self, query: str) -> str:
        """Return `query`, or the contents of that file next to the module if it ends in `.sql`."""
        return (self._module_path.parent / query).read_text() if query.endswith(".sql") else query

    def rows(self, query: str, **parameters: Any) -> list[Row]:
        """Run `query` (SQL text or a file name) and return its rows as dictionaries."""
        cursor = self.db.execute(self.read_sql(query), parameters or None)
        column_names = [column[0] for column in cursor.description]
        return [dict(zip(column_names, values, strict=True)) for values in cursor.fetchall()]

    def fetch_arrow(self, query: str, **parameters: Any) -> "pa.Table":
        return self.db.sql(self.read_sql(query), params=parameters or None).to_arrow_table()

    def create_table(self, table: str, query: str, **parameters: Any) -> None:
        """Store the result of `query` as `table`."""
        self.db.execute(f"CREATE TABLE {table} AS {self.read_sql(query)}", parameters or None)

    def create_table_from_rows(
        self, table: str, rows: list[Row], column_types: dict[str, str]
    ) -> None:
        """Create `table` from Python rows.

        Loads them through JSON, which does not require pandas.
        """
        path = Path(self._spill_directory) / f"{table}.json"
        path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
        columns = ", ".join(f"'{name}': '{sql_type}'" for name, sql_type in column_types.items())
        self.create_table(table, f"FROM read_ndjson({quote_path(path)}, columns = {{{columns}}})")

    def open_period_cursor(self, periods: Sequence[date]) -> duckdb.DuckDBPyConnection:
        """Return a cursor whose `filings`, `holdings` and `positions` cover only `periods`."""
        cursor = self.db.cursor()
        self._create_stored_views(cursor, list(periods))
        return cursor

    def open_filings_cursor(
        self, periods: Sequence[date], keys_query: str
    ) -> duckdb.DuckDBPyConnection:
        """Return a cursor like `open_period_cursor`, for the filing keys that `keys_query` returns.

        It reads only the files that contain those filings. Its exchange rates are not the period's.
        """
        cursor = self.db.cursor()
        filings = self._build_lake_scan(STORED_FILINGS, self.lake.list_filings_files(list(periods)))
        cursor.execute(
            f"CREATE TEMP TABLE stored_filings AS FROM {filings} "
            f"WHERE effective AND coalesce(report_key, filing_key) IN ({keys_query})"
        )
        segments = cursor.execute("SELECT DISTINCT segment FROM stored_filings").fetchall()
        files = sorted(self.lake.root / segment for (segment,) in segments if segment)
        holdings = self._build_lake_scan(HOLDINGS, files)
        cursor.execute(f"CREATE TEMP VIEW stored_holdings AS FROM {holdings}")
        return cursor

    def create_conversion_macros(self, database: str) -> None:
        """Create the macros that convert amounts to dollars in the attached `database`."""
        macros = read_shared_sql("conversion_macros.sql")
        self.db.execute(macros.replace("CREATE MACRO ", f"CREATE MACRO {database}."))

    def _create_stored_views(self, db: duckdb.DuckDBPyConnection, periods: list[date]) -> None:
        filings = self._build_lake_scan(STORED_FILINGS, self.lake.list_filings_files(periods))
        holdings = self._build_lake_scan(HOLDINGS, self.lake.list_holdings_files(periods))
        db.execute(f"CREATE TEMP VIEW stored_filings AS FROM {filings}")
        db.execute(f"CREATE TEMP VIEW stored_holdings AS FROM {holdings}")

    def _list_table_files(self, table: Table) -> list[Path]:
        sources = [
            source for source in self.lake.manifest.sources.values() if source.table == table.name
        ]
        return sorted(self.lake.root / source.file for source in sources if source.file)

    def _create_market_view(self, table: Table) -> None:
        if files := self._list_table_files(table):
            self.db.execute(
                f"CREATE VIEW {table.name} AS FROM {self._build_lake_scan(table, files)}"
            )

    def _build_lake_scan(self, table: Table, files: Sequence[Path]) -> str:
        """Return a relation over `files`, with nulls in the columns that an older format lacks."""
        if not files:
            return build_empty_relation(table)
        if not self.lake.has_older_format:
            return build_parquet_scan(files)
        scan = build_parquet_scan(files, union_by_name=True)  # opens every file when binding
        return f"(FROM {build_empty_relation(table)} UNION ALL BY NAME FROM {scan})"


def read_shared_sql(name: str) -> str:
    return (_SHARED_SQL_DIRECTORY / name).read_text()
