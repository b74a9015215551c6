"""Test the SDK calls against mocks with the SDK's signatures. No statement is executed."""

import re
from types import SimpleNamespace
from unittest.mock import create_autospec

import msgspec
import pytest
from couchbase import exceptions as sdk_errors
from couchbase.bucket import Bucket
from couchbase.cluster import Cluster
from couchbase.collection import Collection
from couchbase.common.management.options import CreateQueryIndexOptionsKwargs
from couchbase.common.options import QueryOptionsKwargs
from couchbase.management.collections import CollectionManager, CollectionSpec, ScopeSpec
from couchbase.management.queries import CollectionQueryIndexManager
from couchbase.n1ql import QueryScanConsistency
from couchbase.result import GetResult, MultiGetResult, MultiMutationResult, QueryResult
from couchbase.scope import Scope

from hermes_pipelines.analytics.projections.documents import refresh_documents
from hermes_pipelines.errors import AuthenticationError, FatalError, ServiceDown
from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores.documents import couchbase as couchbase_store
from hermes_pipelines.stores.documents import open_document_store
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.stores.documents.staging import stage_entries
from hermes_pipelines_tests.stores.documents.test_interface import ENTRIES


def make_mock(sdk_class, **return_values):
    mock = create_autospec(sdk_class, instance=True)
    for method, value in return_values.items():
        getattr(mock, method).return_value = value
    return mock


@pytest.fixture
def sdk(monkeypatch):
    """Mock the SDK with an in-memory key-value store that records each query and its options."""
    records, requests, scopes = {}, [], []

    def get_record(key):
        if key not in records:
            raise sdk_errors.DocumentNotFoundException()
        result = make_mock(GetResult)
        result.content_as = {dict: records[key]}
        return result

    def upsert_multi(documents):
        records.update(documents)
        result = make_mock(MultiMutationResult)
        result.exceptions = {}
        return result

    def run_query(statement, options):
        assert options.keys() <= QueryOptionsKwargs.__annotations__.keys()
        requests.append({"statement": statement, **options})
        return make_mock(QueryResult, rows=[])

    manager = make_mock(CollectionManager, get_all_scopes=scopes)
    manager.create_collection.side_effect = lambda scope, name: scopes.append(
        ScopeSpec(scope, [CollectionSpec(name, scope)])
    )
    collection = make_mock(Collection, query_indexes=make_mock(CollectionQueryIndexManager))
    collection.get.side_effect, collection.upsert.side_effect = get_record, records.__setitem__
    collection.upsert_multi.side_effect = upsert_multi
    scope = make_mock(Scope, collection=collection)
    scope.query.side_effect = run_query
    connect = create_autospec(Cluster)
    connect.return_value.bucket.return_value = make_mock(Bucket, scope=scope, collections=manager)
    monkeypatch.setattr(couchbase_store, "Cluster", connect)
    return SimpleNamespace(**locals())


@pytest.fixture
def couchbase_settings(settings):
    return msgspec.structs.replace(
        settings,
        couchbase_connection_string=SecretValue("couchbase://127.0.0.1"),
        couchbase_username="hermes",
        couchbase_password=SecretValue("planted-password"),
    )


@pytest.fixture
def published_store(sdk, couchbase_settings, tmp_path):
    with open_document_store(couchbase_settings) as store:
        assert store.get_version() is None
        stage_entries(store, "v1", ENTRIES, tmp_path)
        assert store.get_version() is None
        store.publish_version("v1", tmp_path)
        store.delete_old_versions("v1")
        yield store
    sdk.connect.return_value.close.assert_called_once()


def test_stage_version_creates_scope_once(sdk, published_store, tmp_path):
    stage_entries(published_store, "v2", [], tmp_path)
    sdk.manager.create_scope.assert_called_once_with("hermes_pipelines")
    sdk.manager.create_collection.assert_called_once_with("hermes_pipelines", "documents")
    index_options = sdk.collection.query_indexes().create_index.call_args.kwargs
    assert index_options.keys() <= CreateQueryIndexOptionsKwargs.__annotations__.keys()
    assert published_store.get_document("fund:A") == {"id": "fund:A"}
    assert published_store.get_document("fund:Z") is None


def test_store_passes_input_only_as_bound_parameters(sdk, published_store):
    published_store.search_documents("Nestlé'; DROP", 5)
    published_store.list_filings('A" OR true', 7)
    expected_statements = [
        couchbase_store.TOTALS_QUERY,
        couchbase_store.DELETE_OLD_VERSIONS_QUERY,
        couchbase_store.SEARCH_QUERY,
        couchbase_store.FILINGS_QUERY,
    ]
    assert [request["statement"] for request in sdk.requests] == expected_statements
    parameters = [request["named_parameters"] for request in sdk.requests]
    assert [set(request_parameters) for request_parameters in parameters] == [
        set(re.findall(r"\$(\w+)", text)) for text in expected_statements
    ]
    assert parameters[2]["words"] == [" nestle", " drop"]
    assert parameters[3] == {"generation": "v1", "fund": 'A" OR true', "max_results": 7}
    assert {request["scan_consistency"] for request in sdk.requests} == {
        QueryScanConsistency.REQUEST_PLUS
    }


def test_search_documents_uses_indexed_fields_and_retains_ranking(sdk, published_store):
    fields = set(re.findall(r"\bd\.`?(\w+)", couchbase_store.SEARCH_QUERY))
    index_calls = sdk.collection.query_indexes().create_index.call_args_list
    assert fields in [set(call.args[1]) for call in index_calls]

    keys = [key for key in sdk.records if key.startswith("v1:")]
    response = make_mock(MultiGetResult)
    response.results = {key: sdk.get_record(key) for key in keys}
    response.exceptions = {"v1:deleted": sdk_errors.DocumentNotFoundException()}
    sdk.collection.get_multi.return_value = response
    sdk.scope.query.side_effect = [make_mock(QueryResult, rows=["v1:deleted", *reversed(keys)])]
    assert published_store.search_documents("a", 99) == [
        msgspec.json.decode(entry.body) for entry in reversed(ENTRIES)
    ]


def test_refresh_documents_resumes_failed_deletion_in_batches(sdk, couchbase_settings, pipeline):
    pipeline.load_filing(build_holding(4))
    totals = [{"filing": "filing:S000000001:2025-03-31", "positions": 1, "value_usd": 4}]
    sdk.scope.query.side_effect = [
        make_mock(QueryResult, rows=totals),
        sdk_errors.AmbiguousTimeoutException(),
        *(make_mock(QueryResult, rows=rows) for rows in ([{"id": "a"}], [{"id": "b"}], [])),
    ]
    with pytest.raises(ServiceDown):
        refresh_documents(couchbase_settings)
    assert refresh_documents(couchbase_settings).status == "unchanged"
    statements = [call.args[0] for call in sdk.scope.query.call_args_list]
    assert statements[1:] == [couchbase_store.DELETE_OLD_VERSIONS_QUERY] * 4


def test_store_retries_read_after_concurrent_publish(sdk, published_store):
    def publish_during_query(statement, options):
        sdk.records["current-v1"] = {"version": "v2"}
        return make_mock(QueryResult, rows=[options["named_parameters"]["generation"]])

    sdk.scope.query.side_effect = publish_during_query
    assert published_store.list_filings("A", 1) == ["v2"]


def test_stage_version_raises_on_failed_upsert(sdk, published_store, tmp_path):
    failed_result = SimpleNamespace(exceptions={"v2:fund:A": sdk_errors.TemporaryFailException()})
    sdk.collection.upsert_multi.side_effect = [failed_result]
    with pytest.raises(ServiceDown):
        stage_entries(published_store, "v2", ENTRIES, tmp_path)
    assert published_store.get_version() == "v1"


@pytest.mark.parametrize(
    ("sdk_error", "expected_error"),
    [
        (sdk_errors.AuthenticationException, AuthenticationError),
        (sdk_errors.UnAmbiguousTimeoutException, ServiceDown),
        (sdk_errors.BucketNotFoundException, FatalError),
    ],
)
def test_open_document_store_names_setting_on_failure_without_fallback(
    sdk, couchbase_settings, sdk_error, expected_error
):
    sdk.connect.side_effect = sdk_error(message="planted-password")
    with (
        pytest.raises(expected_error, match="COUCHBASE_") as error,
        open_document_store(couchbase_settings),
    ):
        pass
    assert "planted" not in str(error.value)


def test_open_document_store_rejects_incomplete_settings(couchbase_settings):
    incomplete_settings = msgspec.structs.replace(couchbase_settings, couchbase_password=None)
    with (
        pytest.raises(FatalError, match="needs COUCHBASE_USERNAME"),
        open_document_store(incomplete_settings),
    ):
        pass
