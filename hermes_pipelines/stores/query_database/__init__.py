"""The query database: immutable DuckDB files, and a manifest that lists those of one version.

`analytics.projections` builds it. Its schemas `graph` and `lake` are described in
docs/query-database.md. Light to import.
"""

from hermes_pipelines.stores.query_database.manifest import read_database_version
from hermes_pipelines.stores.query_database.reader import QueryDatabase, open_query_database

__all__ = ["QueryDatabase", "open_query_database", "read_database_version"]
