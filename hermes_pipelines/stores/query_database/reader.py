"""Open the current version of the query database for untrusted, read-only queries."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self
from uuid import uuid4

from hermes_pipelines.errors import NotPublished
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.query_database.manifest import (
    SPILL_PREFIX,
    DatabaseManifest,
    attach_file,
    get_database_directory,
    read_manifest,
    request_verification,
)

if TYPE_CHECKING:
    import duckdb

_REFRESH_COMMAND = "`hermes-pipelines refresh holdings_graph`"
_PUBLIC_RELATIONS_QUERY = """
    SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_catalog = '{catalog}' AND table_schema IN ('graph', 'lake')
"""


@dataclass(frozen=True)
class QueryDatabase:
    """One version, which stays readable until `close` even if another is published."""

    connection: "duckdb.DuckDBPyConnection"
    manifest: DatabaseManifest

    @property
    def version(self) -> str:
        return self.manifest.version

    def is_outdated(self, settings: Settings) -> bool:
        """Return whether other files are published. A rebuild has the same `version`."""
        return read_manifest(settings) != self.manifest

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()


def open_query_database(settings: Settings, *, trusted: bool = False) -> QueryDatabase:
    """Open a connection, or raise NotPublished. Unless `trusted`, it can reach no other file."""
    import duckdb

    while manifest := read_manifest(settings):
        try:
            # The other half of the worker's memory is for Python and the result.
            connection = connect_to_files(
                get_database_directory(settings), manifest, settings.query_memory_mb // 2
            )
        except duckdb.Error as error:
            if read_manifest(settings) == manifest:  # otherwise a publish deleted the file
                raise report_damaged_database(settings, error) from None
        else:
            if not trusted:
                connection.execute("SET enable_external_access = false")
                connection.execute("SET lock_configuration = true")
            return QueryDatabase(connection, manifest)
    if any((settings.data_dir / "graph").glob("*.lbug")):
        raise NotPublished(
            "The graph is in the format of release 0.1.0. The next run replaces it with the query "
            f"database; to do that now, run {_REFRESH_COMMAND}."
        )
    raise NotPublished(
        "There is no graph yet. Load filings with `hermes-pipelines load`, then run "
        f"{_REFRESH_COMMAND}."
    )


def report_damaged_database(settings: Settings, error: Exception) -> NotPublished:
    """Make the next refresh verify the files, and return the error for a failed read of one."""
    request_verification(settings)
    cause = str(error).partition("\n")[0]
    return NotPublished(
        f"The query database in {get_database_directory(settings)} cannot be read ({cause}). "
        f"The next run rebuilds a damaged file; to do that now, run {_REFRESH_COMMAND}."
    )


def connect_to_files(
    directory: Path, manifest: DatabaseManifest, memory_mb: int
) -> "duckdb.DuckDBPyConnection":
    """Return a connection with the schemas `graph` and `lake`, which is not locked down."""
    import duckdb

    connection = duckdb.connect(
        config={
            "memory_limit": f"{memory_mb}MiB",
            "temp_directory": str(directory / f"{SPILL_PREFIX}{uuid4().hex}"),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    try:
        for file in manifest.files:
            attach_file(connection, directory, file.alias)
        connection.execute("SET enable_progress_bar = false")
        connection.execute("CREATE SCHEMA graph; CREATE SCHEMA lake")
        catalog = manifest.catalog.alias
        relations = connection.execute(_PUBLIC_RELATIONS_QUERY.format(catalog=catalog)).fetchall()
        for schema, name in relations:
            connection.execute(f'CREATE VIEW {schema}."{name}" AS FROM {catalog}.{schema}."{name}"')
        # Binding `lake.positions` takes time for each segment. One filing needs only its own.
        tables = {
            segment.number: f"{segment.file.alias}.positions" for segment in manifest.segments
        }
        connection.execute(
            f"CREATE VIEW lake.filing_tables AS SELECT filing_key, (MAP {tables})[segment] "
            f"AS positions_table FROM {catalog}.filing_index"
        )
    except BaseException:
        connection.close()
        raise
    return connection
