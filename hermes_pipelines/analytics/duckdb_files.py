"""Build the SQL with which DuckDB reads and writes Parquet files."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import duckdb

from hermes_pipelines.schemas import (
    Column,
    Table,
)
from hermes_pipelines.stores import checksums
from hermes_pipelines.stores.files import replace_atomically

if TYPE_CHECKING:
    pass

_PARTITION_FORMAT = "FORMAT parquet, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 2000"  # fast to write
_SQL_TYPES = {
    "text": "VARCHAR",
    "date": "DATE",
    "flag": "BOOLEAN",
    "count": "BIGINT",
    "texts": "VARCHAR[]",
}


@contextmanager
def disable_join_reordering(db: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Disable join reordering, so that the right side of each join is the in-memory build side.

    The planner estimates a period's size from its first file. If that file holds one filing, it
    builds the hash table from millions of holdings and runs out of memory.
    """
    db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    try:
        yield
    finally:
        db.execute("RESET disabled_optimizers")


def quote_path(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def build_parquet_scan(files: Sequence[Path], union_by_name: bool = False) -> str:
    """Return a `read_parquet` call with quoted, glob-escaped paths. Views take no parameters."""
    paths = ", ".join(quote_path(Path(glob.escape(str(path)))) for path in files)
    return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {union_by_name})"


def get_sql_type(column: Column) -> str:
    if column.kind == "records":
        fields = ", ".join(f'"{field.name}" {get_sql_type(field)}' for field in column.fields)
        return f"STRUCT({fields})[]"
    return _SQL_TYPES.get(column.kind, "DOUBLE")


def build_empty_relation(table: Table) -> str:
    columns = (f'NULL::{get_sql_type(column)} AS "{column.name}"' for column in table)
    return f"(SELECT {', '.join(columns)} WHERE false)"


def write_parquet(cursor: duckdb.DuckDBPyConnection, query: str, path: Path) -> None:
    temporary_path = path.with_name(f"{uuid4().hex}.tmp")
    cursor.execute(f"COPY ({query}\n) TO {quote_path(temporary_path)} ({_PARTITION_FORMAT})")
    replace_atomically(temporary_path, path)
    checksums.write_checksum_file(path)
