"""Run queries on the query database."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hermes_pipelines.errors import HermesError, InvalidDataError
from hermes_pipelines.query.cypher.compiler.strings import REGEX_ERROR
from hermes_pipelines.query.graph.prepared import PreparedQuery
from hermes_pipelines.query.graph.results import GraphQueryLimits, GraphQueryResult
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.query_database import QueryDatabase, open_query_database
from hermes_pipelines.stores.query_database.reader import report_damaged_database

if TYPE_CHECKING:
    import duckdb

_INTERRUPT_INTERVAL_SECS = 0.05
_REGEX_ERROR_CAUSES = ("invalid perl operator", "invalid escape sequence", "bad repetition")


class EmbeddedGraphReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._database: QueryDatabase | None = None

    def run_query(
        self, query: PreparedQuery, limits: GraphQueryLimits, task_id: str
    ) -> GraphQueryResult:
        import duckdb

        statement, database = query.sql_statement, self._open_current_database()
        sql = f"{statement.sql} LIMIT {limits.max_rows + 1}"  # one more detects truncation
        try:
            with (
                database.connection.cursor() as cursor,
                _interrupt_after(cursor, limits.timeout_secs) as timed_out,
            ):
                cursor.execute(sql, statement.parameters)
                records = map(statement.decode_record, iter(cursor.fetchone, None))
                rows, truncated = limits.collect_rows(list(statement.columns), records)
        except duckdb.Error as error:
            if timed_out.is_set():
                raise limits.build_timeout_error() from None
            if not isinstance(error, duckdb.ProgrammingError | duckdb.DataError):
                self.close()  # an internal error invalidates the database instance
            raise self._convert_error(error) from None
        return GraphQueryResult(rows, truncated, database.version)

    def close(self) -> None:
        if database := self._database:
            self._database = None
            database.close()

    def _open_current_database(self) -> QueryDatabase:
        if not self._database or self._database.is_outdated(self._settings):
            self.close()
            self._database = open_query_database(self._settings)
        return self._database

    def _convert_error(self, error: "duckdb.Error") -> HermesError:
        import duckdb

        cause = str(error).partition("\n")[0].partition("Error: ")[2][:300]
        if isinstance(error, duckdb.OutOfMemoryException):
            return HermesError(
                "The query ran out of memory. Narrow it, or raise HERMES_QUERY_MEMORY_MB."
            )
        if isinstance(error, duckdb.IOException | duckdb.SerializationException):
            return report_damaged_database(self._settings, error)
        if cause.startswith(_REGEX_ERROR_CAUSES):
            return InvalidDataError(str(REGEX_ERROR))
        if isinstance(error, duckdb.InvalidInputException | duckdb.DataError):
            return InvalidDataError(f"The query failed: {cause}")
        return InvalidDataError(
            f"The embedded graph cannot run this query ({cause}). Split it into simpler steps "
            "with WITH: docs/cypher.md lists what runs on both engines."
        )


@contextmanager
def _interrupt_after(
    cursor: "duckdb.DuckDBPyConnection", timeout_secs: float
) -> Iterator[threading.Event]:
    """Interrupt `cursor` after `timeout_secs`. The event is set once the timeout has expired."""
    finished, timed_out = threading.Event(), threading.Event()

    def interrupt_until_finished() -> None:
        # Repeat, because DuckDB discards an interrupt that arrives before the query starts.
        while not finished.wait(_INTERRUPT_INTERVAL_SECS if timed_out.is_set() else timeout_secs):
            timed_out.set()
            cursor.interrupt()

    watchdog = threading.Thread(target=interrupt_until_finished, daemon=True)
    watchdog.start()
    try:
        yield timed_out
    finally:
        finished.set()
        watchdog.join()
