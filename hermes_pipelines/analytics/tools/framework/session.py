"""A connection to one version of the query database, with the macros that tools have loaded."""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.query_database import QueryDatabase, open_query_database

if TYPE_CHECKING:
    import duckdb

_TOOLS_DIRECTORY = Path(__file__).parents[1]
_SQL_DIRECTORIES = (_TOOLS_DIRECTORY, _TOOLS_DIRECTORY.parent / "sql")
_COMMON_SETUP_FILES = ("macros.sql", "framework/fund_lookup.sql")
_COMMENT = re.compile(r"--.*")
_VARIABLE = re.compile(r"\$([a-z_]\w*)")


class ToolSession:
    """Opens the database on first use. Not thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._database: QueryDatabase | None = None
        self._loaded_files: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def database(self) -> QueryDatabase:
        if not self._database:
            self._database = open_query_database(self.settings)
            self.run_setup_files(*_COMMON_SETUP_FILES)
        return self._database

    def close_if_outdated(self) -> None:
        """Make the next query read the published version."""
        if self._database and self._database.is_outdated(self.settings):
            self.close()

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None
        self._loaded_files.clear()

    def run_setup_files(self, *file_names: str) -> None:
        """Run each file that this connection has not run yet."""
        for file_name in file_names:
            connection = self.database.connection
            if file_name not in self._loaded_files:
                try:
                    connection.execute(read_sql_file(file_name))
                except BaseException:
                    self.close()  # a file that ran in part cannot run again
                    raise
                self._loaded_files.add(file_name)

    def run_script(self, file_name: str, variables: dict[str, Any]) -> None:
        """Run a file's statements separately, since only a single one can take variables."""
        connection = self.database.connection
        for statement in connection.extract_statements(read_sql_file(file_name)):
            execute_query(connection, statement.query, variables)

    def fetch_rows(self, query: str, /, **variables: Any) -> list[Row]:
        cursor = execute_query(self.database.connection, query, variables)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, values, strict=True)) for values in cursor.fetchall()]


@cache
def read_sql_file(file_name: str) -> str:
    """Read a file in `analytics/tools/`, or else in `analytics/sql/`."""
    own_path, shared_path = (directory / file_name for directory in _SQL_DIRECTORIES)
    return (own_path if own_path.exists() else shared_path).read_text(encoding="utf-8")


def execute_query(
    connection: "duckdb.DuckDBPyConnection", query: str, variables: dict[str, Any]
) -> "duckdb.DuckDBPyConnection":
    """Run `query` with those `variables` that it uses, since DuckDB rejects any others."""
    names = _VARIABLE.findall(_COMMENT.sub("", query))
    return connection.execute(query, {name: variables[name] for name in names} or None)
