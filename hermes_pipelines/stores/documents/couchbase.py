"""Store documents in a dedicated Couchbase scope.

Each version has its own keys and one pointer document names the current version, so readers never
see a mix of versions.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from couchbase import exceptions as sdk_errors
from couchbase.auth import PasswordAuthenticator
from couchbase.bucket import Bucket
from couchbase.cluster import Cluster
from couchbase.n1ql import QueryScanConsistency
from couchbase.options import ClusterOptions, QueryOptions
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from hermes_pipelines.errors import AuthenticationError, FatalError, ServiceDown
from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.documents.interface import (
    FORMAT_VERSION,
    DocumentEntry,
    EntryFetcher,
    build_not_published_error,
    tokenize_search,
    tokenize_text,
)

SCOPE, COLLECTION = "hermes_pipelines", "documents"
_VERSION_POINTER_KEY = f"current-v{FORMAT_VERSION}"
_BATCH_SIZE = 1000
_MAX_KEY_BYTES = 246

# `names` and `terms` have a space before each word, so " prefix" matches the start of a word.
# The search index covers this query, so only the documents that it returns are fetched.
SEARCH_QUERY = """
    SELECT RAW META(d).id FROM documents AS d
    WHERE d.generation = $generation AND (EVERY w IN $words SATISFIES CONTAINS(d.terms, w) END)
    ORDER BY (EVERY w IN $words SATISFIES CONTAINS(d.`names`, w) END) DESC, d.place
    LIMIT $max_results
"""
FILINGS_QUERY = """
    SELECT RAW d.body FROM documents AS d
    WHERE d.generation = $generation AND d.filing_of = $fund
    ORDER BY d.place LIMIT $max_results
"""
TOTALS_QUERY = """
    SELECT d.body.id AS filing, d.body.positions, d.body.market_value_usd AS value_usd
    FROM documents AS d WHERE d.generation = $generation AND d.filing_of IS NOT NULL
"""
DELETE_OLD_VERSIONS_QUERY = """
    DELETE FROM documents AS d WHERE d.generation != $generation
    LIMIT $max_results RETURNING META(d).id
"""
INDEXES = {
    "hermes_documents": ["generation", "filing_of", "place"],
    "hermes_documents_search": ["generation", "place", "names", "terms"],
}

T = TypeVar("T")


@contextmanager
def connect_couchbase(settings: Settings) -> Iterator["CouchbaseStore"]:
    address, password = settings.couchbase_connection_string, settings.couchbase_password
    if not (address and settings.couchbase_username and password):
        raise FatalError(
            "COUCHBASE_CONNECTION_STRING needs COUCHBASE_USERNAME and COUCHBASE_PASSWORD."
        )
    with _translate_couchbase_errors():
        authenticator = PasswordAuthenticator(settings.couchbase_username, password.reveal())
        cluster = Cluster(address.reveal(), ClusterOptions(authenticator))
    try:
        with _translate_couchbase_errors():
            store = CouchbaseStore(cluster.bucket(settings.couchbase_bucket))
        yield store
    finally:
        cluster.close()


class CouchbaseStore:
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._scope = bucket.scope(SCOPE)
        self._collection = self._scope.collection(COLLECTION)
        self._collection_exists = False

    def get_version(self) -> str | None:
        with _translate_couchbase_errors():
            # The SDK blocks on a missing collection until it times out, so check first.
            self._collection_exists = (
                self._collection_exists or COLLECTION in self._list_collections().get(SCOPE, ())
            )
            pointer = self._fetch_record(_VERSION_POINTER_KEY) if self._collection_exists else None
        return pointer["version"] if pointer else None

    def is_damaged(self) -> bool:
        """Return False: the server verifies its own files."""
        return False

    def get_document(self, document_id: str) -> Row | None:
        record = self._read_current_version(
            lambda version: self._fetch_record(f"{version}:{document_id}")
        )
        return record["body"] if record else None

    def search_documents(self, text: str, limit: int) -> list[Row]:
        prefixes = [f" {word}" for word in tokenize_search(text)]
        return self._read_current_version(
            lambda version: (
                self._fetch_bodies(
                    self._run_query(SEARCH_QUERY, version, words=prefixes, max_results=limit)
                )
                if prefixes
                else []
            )
        )

    def list_filings(self, fund_id: str, limit: int) -> list[Row]:
        return self._read_current_version(
            lambda version: self._run_query(FILINGS_QUERY, version, fund=fund_id, max_results=limit)
        )

    def stage_version(
        self,
        version: str,
        digests: Mapping[str, str],
        fetch_entries: EntryFetcher,
        staging_directory: Path,
        force: bool = False,
    ) -> list[Row]:
        """Write every document, since each version has its own keys."""
        with _translate_couchbase_errors():
            self._ensure_schema()
            records = (
                (f"{version}:{entry.id}", _build_record(version, index, entry))
                for index, entry in enumerate(fetch_entries(digests))
            )
            while batch := dict(islice(records, _BATCH_SIZE)):
                for failure in self._collection.upsert_multi(batch).exceptions.values():
                    raise failure
            return self._run_query(TOTALS_QUERY, version)

    def publish_version(self, version: str, staging_directory: Path) -> None:
        with _translate_couchbase_errors():
            self._collection.upsert(_VERSION_POINTER_KEY, {"version": version})

    def delete_old_versions(self, version: str) -> None:
        with _translate_couchbase_errors():
            # One statement for a whole version could exceed the SDK's timeout of 75 s.
            while self._run_query(DELETE_OLD_VERSIONS_QUERY, version, max_results=_BATCH_SIZE):
                pass

    def _read_current_version(self, read: Callable[[str], T]) -> T:
        """Call `read`, retrying if a publish deleted the version while it was being read."""
        version = self.get_version()
        while version:
            with _translate_couchbase_errors():
                result = read(version)
            previous_version, version = version, self.get_version()
            if version == previous_version:
                return result
        raise build_not_published_error()

    def _fetch_record(self, key: str) -> Row | None:
        if len(key.encode()) > _MAX_KEY_BYTES:
            return None
        try:
            return dict(self._collection.get(key).content_as[dict])
        except sdk_errors.DocumentNotFoundException:
            return None

    def _fetch_bodies(self, keys: list[str]) -> list[Row]:
        """Fetch the documents in order, skipping those that a concurrent publish has deleted."""
        if not keys:
            return []
        response = self._collection.get_multi(keys)
        for failure in response.exceptions.values():
            if not isinstance(failure, sdk_errors.DocumentNotFoundException):
                raise failure
        results = response.results
        return [results[key].content_as[dict]["body"] for key in keys if key in results]

    def _run_query(self, statement: str, version: str, **parameters: Any) -> list[Any]:
        options = QueryOptions(
            named_parameters={"generation": version, **parameters},
            scan_consistency=QueryScanConsistency.REQUEST_PLUS,
        )
        return list(self._scope.query(statement, options).rows())

    def _list_collections(self) -> dict[str, list[str]]:
        scopes = self._bucket.collections().get_all_scopes()
        return {
            scope.name: [collection.name for collection in scope.collections] for scope in scopes
        }

    def _ensure_schema(self) -> None:
        collections_by_scope = self._list_collections()
        if SCOPE not in collections_by_scope:
            self._bucket.collections().create_scope(SCOPE)
        if COLLECTION not in collections_by_scope.get(SCOPE, ()):
            self._bucket.collections().create_collection(SCOPE, COLLECTION)
        # The query service learns of a new collection after a short delay.
        retry_condition = retry_if_exception_type(_COLLECTION_NOT_READY_ERRORS)
        retrying = Retrying(
            retry=retry_condition, stop=stop_after_delay(30), wait=wait_fixed(1), reraise=True
        )
        for name, fields in INDEXES.items():
            retrying(
                self._collection.query_indexes().create_index, name, fields, ignore_if_exists=True
            )


_COLLECTION_NOT_READY_ERRORS = (
    sdk_errors.KeyspaceNotFoundException,
    sdk_errors.ScopeNotFoundException,
    sdk_errors.CollectionNotFoundException,
    sdk_errors.InternalServerFailureException,
)


def _build_record(version: str, index: int, entry: DocumentEntry) -> Row:
    names, mentions = (
        "".join(f" {word}" for word in tokenize_text(text))
        for text in (entry.names, entry.mentions)
    )
    return {
        "generation": version,
        "place": index,
        "filing_of": entry.filing_of,
        "names": names,
        "terms": names + mentions,
        "body": msgspec.json.decode(entry.body),
    }


@contextmanager
def _translate_couchbase_errors() -> Iterator[None]:
    """Translate SDK errors, reporting only the class: messages may contain hosts and queries."""
    try:
        yield
    except (sdk_errors.AuthenticationException, sdk_errors.AuthorizationFailureException):
        raise AuthenticationError(
            "Couchbase rejected the credentials. Check COUCHBASE_USERNAME, COUCHBASE_PASSWORD "
            "and that user's roles."
        ) from None
    except sdk_errors.BucketNotFoundException:
        raise FatalError(
            "Couchbase has no such bucket. Create it, or check COUCHBASE_BUCKET."
        ) from None
    except sdk_errors.InvalidArgumentException:
        message = "COUCHBASE_CONNECTION_STRING is not valid. Use the format couchbases://host."
        raise FatalError(message) from None
    except sdk_errors.CouchbaseException as error:
        raise ServiceDown(
            f"A Couchbase request failed ({type(error).__name__}). Check "
            "COUCHBASE_CONNECTION_STRING, and that the data, index and query services are "
            "running."
        ) from None
