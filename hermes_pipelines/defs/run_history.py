"""Diagnose a damaged SQLite run history."""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

from hermes_pipelines.errors import FatalError
from hermes_pipelines.settings import Settings

_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def verify_run_history(settings: Settings) -> None:
    """Raise FatalError if a database of the run history is damaged. It reads every page."""
    directory = settings.data_dir.absolute() / "dagster" / "history"
    for path in () if settings.dagster_postgres_url else sorted(directory.glob("*.db")):
        if _is_corrupt(path):
            # Not automatic: other processes may have the databases open.
            raise FatalError(
                f"The run history {path} is damaged. Run `hermes-pipelines down && rm -r "
                f"{shlex.quote(str(directory))}` to start a new one. No data is lost, but "
                "schedules and sensors that were switched off are enabled again."
            )


def _is_corrupt(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",))
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode & 0xFF in _CORRUPTION_CODES
