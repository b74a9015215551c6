"""Dagster's SQLite storage with pooled connections.

Dagster's classes create an engine per event, which recompiles the SQL and syncs the entire
write-ahead log to disk on close. That overhead dominates a short run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.schedules import SqliteScheduleStorage

from hermes_pipelines.defs.runtime.internals import CompositeStorage

_BUSY_TIMEOUT_SECS = 60


def open_sqlite_storage(directory: Path, inst_data: Any) -> CompositeStorage:
    run_storage, schedule_storage = (
        _PooledRunStorage.from_local(str(directory)),
        _PooledScheduleStorage.from_local(str(directory)),
    )
    return CompositeStorage(
        run_storage, _PooledEventLogStorage(str(directory)), schedule_storage, inst_data
    )


@cache
def _get_engine(url: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(
        url, max_overflow=-1, connect_args={"timeout": _BUSY_TIMEOUT_SECS}
    )
    # A power failure may then lose the latest events, but cannot corrupt the database.
    sqlalchemy.event.listen(
        engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL")
    )
    return engine


class _PooledConnectionMixin:
    _conn_string: str

    @contextmanager
    def connect(self) -> Iterator[sqlalchemy.Connection]:
        with _get_engine(self._conn_string).begin() as connection:
            yield connection


class _PooledRunStorage(_PooledConnectionMixin, SqliteRunStorage):
    pass


class _PooledScheduleStorage(_PooledConnectionMixin, SqliteScheduleStorage):
    pass


class _PooledEventLogStorage(_PooledConnectionMixin, ConsolidatedSqliteEventLogStorage):
    """Watches by polling, as on Postgres: the database file changes only at a WAL checkpoint."""

    _connect = _PooledConnectionMixin.connect

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
