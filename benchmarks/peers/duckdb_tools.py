"""Answer the fund tools' questions with DuckDB over plain Parquet copies of the SEC's tables."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

_QUERIES_PATH = Path(__file__).with_suffix(".sql")
_TABLES = (
    "SUBMISSION",
    "FUND_REPORTED_INFO",
    "FUND_REPORTED_HOLDING",
    "IDENTIFIERS",
    "MONTHLY_TOTAL_RETURN",
)


def read_peer_queries() -> dict[str, str]:
    """Return each statement of the SQL file, by the name in the `-- name:` line before it."""
    _, *parts = re.split(r"^-- name: (\w+)\n", _QUERIES_PATH.read_text(), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def connect_peer(zip_paths: Sequence[Path], cache_directory: Path) -> duckdb.DuckDBPyConnection:
    """Return a connection with a view of each table, converted to Parquet unless it is cached."""
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    cache_directory.mkdir(parents=True, exist_ok=True)
    for table in _TABLES:
        parquet_path = cache_directory / f"{table}.parquet"
        if not parquet_path.exists():
            _convert_table(connection, zip_paths, parquet_path)
        connection.read_parquet(str(parquet_path)).create_view(table)
    connection.execute(read_peer_queries()["setup"])
    return connection


def _convert_table(
    connection: duckdb.DuckDBPyConnection, zip_paths: Sequence[Path], parquet_path: Path
) -> None:
    with TemporaryDirectory(dir=parquet_path.parent) as directory:
        text_paths = []
        for zip_path in zip_paths:
            with zipfile.ZipFile(zip_path) as archive:
                output_directory = Path(directory, zip_path.stem)
                text_paths.append(archive.extract(f"{parquet_path.stem}.tsv", output_directory))
        staging_path = Path(directory, parquet_path.name)
        connection.read_csv(text_paths, sep="\t", quotechar="").to_parquet(str(staging_path))
        staging_path.rename(parquet_path)
