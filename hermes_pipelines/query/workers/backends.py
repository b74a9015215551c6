"""The back ends that run inside a worker, one for each source that uses workers."""

from contextlib import ExitStack
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

import msgspec

from hermes_pipelines.query.contract import CacheEntry, QueryRequest, ToolDetails
from hermes_pipelines.query.limits import encode_within_limits
from hermes_pipelines.query.workers.protocol import WorkerRequest
from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import Settings

if TYPE_CHECKING:
    from hermes_pipelines.analytics.tools.framework.session import ToolSession
    from hermes_pipelines.query.graph.reader import GraphReader
    from hermes_pipelines.stores.documents.interface import DocumentStore


class WorkerBackend(Protocol):
    def __init__(self, settings: Settings) -> None: ...

    def warm_up(self) -> None:
        """Import and connect in advance, so that no query's cost includes start-up time."""

    def run_request(self, worker_request: WorkerRequest) -> CacheEntry: ...

    @staticmethod
    def terminate_request(settings: Settings, request_id: str) -> None:
        """Terminate the request on a remote server. Called in the agent after stopping a worker."""


class GraphBackend:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _reader(self) -> "GraphReader":
        from hermes_pipelines.query.graph.reader import GraphReader

        return GraphReader(self._settings)

    def warm_up(self) -> None:
        self.run_request(
            WorkerRequest(
                "warm-up", QueryRequest("neo4j", "RETURN 1 AS one", msgspec.Raw(b"{}"), 1, 100)
            )
        )

    def run_request(self, worker_request: WorkerRequest) -> CacheEntry:
        from hermes_pipelines.query.graph import guard

        request = worker_request.request
        rows, truncated, version = self._reader.run_query(
            request.text,
            msgspec.json.decode(request.params),
            row_limit=request.row_limit,
            byte_limit=request.byte_limit,
            timeout_secs=self._settings.query_timeout_secs + 1,  # in case the agent cannot stop it
            task_id=worker_request.id,
        )
        # A query that reads the clock or calls rand() can change its result on unchanged data.
        long_ttl = (
            version is not None and guard.parse_read_only_query(request.text).is_deterministic
        )
        data = msgspec.Raw(msgspec.json.encode(rows))
        return CacheEntry(data=data, truncated=truncated, version=version, long_ttl=long_ttl)

    @staticmethod
    def terminate_request(settings: Settings, request_id: str) -> None:
        if settings.neo4j_uri:
            from hermes_pipelines.query.graph.reader import terminate_transactions

            terminate_transactions(settings, request_id)


class LakeBackend:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _session(self) -> "ToolSession":
        from hermes_pipelines.analytics.tools.framework.session import ToolSession

        return ToolSession(self._settings)

    def warm_up(self) -> None:
        import_module("hermes_pipelines.analytics.tools.framework.executor")
        self._session.fetch_rows("SELECT $one", one=1)

    def run_request(self, worker_request: WorkerRequest) -> CacheEntry:
        from hermes_pipelines.analytics.tools.framework.catalog import get_tool
        from hermes_pipelines.analytics.tools.framework.executor import run_tool

        request = worker_request.request
        tool, params = get_tool(request.text), msgspec.json.decode(request.params)
        page = run_tool(self._session, tool.name, params, request.row_limit)
        data, exceeds_byte_limit = encode_within_limits(page.rows, request)
        has_more_rows = params.get("offset", 0) + len(page.rows) < page.total_rows
        column_kinds: dict[str, str] = {column.name: column.kind for column in tool.rows}
        return CacheEntry(
            data=data,
            truncated=exceeds_byte_limit or has_more_rows,
            version=page.facts["data_version"],
            long_ttl=True,
            details=ToolDetails(page.total_rows, page.facts, column_kinds, page.note),
        )

    @staticmethod
    def terminate_request(settings: Settings, request_id: str) -> None:
        """Do nothing: the query ends with its worker."""


class DocumentBackend:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._exit_stack = ExitStack()

    @cached_property
    def _store(self) -> "DocumentStore":
        from hermes_pipelines.stores.documents import open_document_store

        return self._exit_stack.enter_context(open_document_store(self._settings))

    def warm_up(self) -> None:
        self._store.get_version()

    def run_request(self, worker_request: WorkerRequest) -> CacheEntry:
        request = worker_request.request
        (argument,) = msgspec.json.decode(request.params).values()
        version = self._store.get_version()
        documents: Row | list[Row] | None
        if request.text == "get":
            documents = self._store.get_document(argument)
        else:
            store = self._store
            list_documents = {"search": store.search_documents, "filings": store.list_filings}
            # Fetch one extra row to detect truncation.
            documents = list_documents[request.text](argument, request.row_limit + 1)
        data, truncated = encode_within_limits(documents, request)
        return CacheEntry(
            data=data, truncated=truncated, version=version, long_ttl=version is not None
        )

    @staticmethod
    def terminate_request(settings: Settings, request_id: str) -> None:
        """Do nothing: document calls are short and hold no transaction."""


BACKENDS: dict[str, type[WorkerBackend]] = {
    "neo4j": GraphBackend,
    "lake": LakeBackend,
    "couchbase": DocumentBackend,
}
