"""Store fund profiles and filing summaries in SQLite or Couchbase.

`analytics.projections` defines the content of the documents.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.documents.interface import DocumentStore


@contextmanager
def open_document_store(settings: Settings) -> Iterator[DocumentStore]:
    """Open the configured store. It may stay open: each call reads the current version."""
    if settings.couchbase_connection_string:
        from hermes_pipelines.stores.documents.couchbase import connect_couchbase

        with connect_couchbase(settings) as store:
            yield store
    else:
        from hermes_pipelines.stores.documents.sqlite import SqliteStore

        yield SqliteStore(settings.ensure_directory("documents"))
