"""Open the query database for a notebook, with views that need no knowledge of its layout."""

import warnings
from pathlib import Path
from typing import cast

import duckdb

from hermes_pipelines.analytics.projections.database import find_staleness_warning
from hermes_pipelines.analytics.tools.framework.session import read_sql_file
from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.schemas import COMPANIES, INDEX_CLOSES
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import InputTable, read_snapshot
from hermes_pipelines.stores.query_database import open_query_database

_SETUP_FILES = ("macros.sql", "fund_figures.sql", "lake_views.sql")


def connect_lake(settings: Settings) -> duckdb.DuckDBPyConnection:
    """Return a connection that may also read and write the caller's own files and data frames."""
    database, lake = open_query_database(settings, trusted=True), read_snapshot(settings)
    connection = database.connection
    try:
        lake.verify_files()
        if warning := find_staleness_warning(settings, database.version):
            warnings.warn(warning, stacklevel=3)
        connection.execute("SET python_enable_replacements = true; RESET memory_limit")
        for file_name in _SETUP_FILES:
            connection.execute(read_sql_file(file_name))
        # These are small, and a copy stays readable after their files are unloaded.
        with Workspace(lake, Path(__file__)) as workspace:
            for table in (COMPANIES, INDEX_CLOSES):
                rows = table.to_arrow_schema().empty_table()
                if lake.has_table(cast(InputTable, table.name)):
                    rows = workspace.fetch_arrow(f"FROM {table.name}")
                connection.from_arrow(rows).create(table.name)
    except BaseException:
        connection.close()
        raise
    return connection
