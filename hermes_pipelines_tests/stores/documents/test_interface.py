"""Test both document stores. Couchbase runs only if COUCHBASE_CONNECTION_STRING is set."""

import json
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.errors import InvalidDataError, NotPublished
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores.documents import open_document_store
from hermes_pipelines.stores.documents.interface import DocumentEntry
from hermes_pipelines_tests.stores.documents.staging import stage_entries


def make_fund_entry(fund_id, names, mentions=""):
    return DocumentEntry(
        f"fund:{fund_id}", None, names, mentions, json.dumps({"id": f"fund:{fund_id}"})
    )


def make_filing_entry(fund_id, day, positions=1, value=1.5):
    document_id = f"filing:{fund_id}:{day}"
    body = {
        "id": document_id,
        "positions": positions,
        "market_value_usd": value,
        "top": [{"é": None}],
    }
    return DocumentEntry(document_id, fund_id, day, "", json.dumps(body))


ENTRIES = [
    make_fund_entry("A", "Large Growth Fund", "Apple Inc Nestlé SA"),
    make_fund_entry("B", "Apple Orchard Fund", "Pineapple Co"),
    make_fund_entry("C", "O'Brien NEAR Term & Value 日本株"),
    make_filing_entry("A", "2025-06-30"),
    make_filing_entry("B", "2025-06-30"),
    make_filing_entry("A", "2025-03-31", 3, 1234567890123.45),
]


@pytest.fixture(params=["sqlite", "couchbase"])
def store(request, settings, developer_environment, monkeypatch):
    if request.param == "sqlite":
        with open_document_store(settings) as open_store:
            yield open_store
        return
    couchbase_variables = {
        name: value
        for name, value in developer_environment.items()
        if name.startswith("COUCHBASE_") and value
    }
    if "COUCHBASE_CONNECTION_STRING" not in couchbase_variables:
        pytest.skip("COUCHBASE_CONNECTION_STRING is not set")
    scope = f"hermes_test_{uuid4().hex}"  # isolated from the developer's own documents
    monkeypatch.setattr("hermes_pipelines.stores.documents.couchbase.SCOPE", scope)
    with open_document_store(
        load_settings(couchbase_variables | {"HERMES_DATA_DIR": str(settings.data_dir)})
    ) as open_store:
        yield open_store
        if scope in open_store._list_collections():
            open_store._bucket.collections().drop_scope(scope)


@pytest.fixture
def published_store(store, tmp_path):
    stage_entries(store, "v1", ENTRIES, tmp_path)
    store.publish_version("v1", tmp_path)
    return store


def get_ids(documents):
    return [document["id"] for document in documents]


def test_store_raises_not_published_before_first_publish(store, tmp_path):
    stage_entries(store, "v1", ENTRIES, tmp_path)
    assert store.get_version() is None
    for call in (
        lambda: store.get_document("a"),
        lambda: store.search_documents("", 1),
        lambda: store.list_filings("A", 1),
    ):
        with pytest.raises(NotPublished, match="refresh fund_documents"):
            call()


def test_stage_version_returns_filing_totals(store, tmp_path):
    totals = stage_entries(store, "v1", ENTRIES, tmp_path)
    assert len(totals) == 3
    assert {"filing": ENTRIES[-1].id, "positions": 3, "value_usd": 1234567890123.45} in totals


def test_get_document_round_trips_body(published_store):
    assert [published_store.get_document(entry.id) for entry in ENTRIES] == [
        json.loads(entry.body) for entry in ENTRIES
    ]


def test_get_document_returns_none_for_unknown_id(published_store):
    assert [
        published_store.get_document(document_id)
        for document_id in ("fund:Z", "fund:a", "", "fund:%", "x" * 999)
    ] == [None] * 5


def test_list_filings_returns_newest_first_up_to_limit(published_store):
    assert get_ids(published_store.list_filings("A", 9)) == [
        "filing:A:2025-06-30",
        "filing:A:2025-03-31",
    ]
    assert get_ids(published_store.list_filings("A", 1)) == ["filing:A:2025-06-30"]
    assert published_store.list_filings("C", 9) == []


def test_search_ranks_name_match_above_mention(published_store):
    assert get_ids(published_store.search_documents("apple", 9)) == ["fund:B", "fund:A"]
    assert get_ids(published_store.search_documents("apple", 1)) == ["fund:B"]


def test_search_matches_word_prefixes_ignoring_case_and_accents(published_store):
    expected = {
        "GROW larg": ["fund:A"],
        "growth nestle": ["fund:A"],
        "orchàrd": ["fund:B"],
        "日本": ["fund:C"],
        "rowth": [],
        "growth orchard": [],
        " ": [],
    }
    assert {
        text: get_ids(published_store.search_documents(text, 9)) for text in expected
    } == expected


def test_store_never_interprets_input_as_query_syntax(published_store):
    assert get_ids(published_store.search_documents("o'brien NEAR \"term* & (value", 9)) == [
        "fund:C"
    ]
    for text in ("A' OR '1'='1", 'A" OR "1"="1', "growth OR orchard", "names:apple", "$words", "%"):
        assert (
            published_store.search_documents(text, 9),
            published_store.list_filings(text, 9),
            published_store.get_document(text),
        ) == ([], [], None)


def test_search_returns_only_matching_documents_for_any_text(published_store):
    @given(st.text(max_size=30))
    def check_search(text):
        assert set(get_ids(published_store.search_documents(text, 9))) <= {
            entry.id for entry in ENTRIES
        }
        assert set(get_ids(published_store.search_documents(f"orchard {text}", 9))) <= {"fund:B"}

    check_search()


def test_search_rejects_text_over_length_limit(published_store):
    with pytest.raises(InvalidDataError, match="at most 500 characters"):
        published_store.search_documents("a " * 251, 9)


def test_publish_version_switches_readers_atomically(published_store, tmp_path):
    def read_state():
        return (
            published_store.get_version(),
            get_ids(published_store.search_documents("fund", 9)),
            len(published_store.list_filings("A", 9)),
        )

    stage_entries(published_store, "v2", [make_fund_entry("D", "New Fund")], tmp_path)
    assert read_state() == ("v1", ["fund:A", "fund:B"], 2)
    published_store.publish_version("v2", tmp_path)
    assert read_state() == ("v2", ["fund:D"], 0)
    assert published_store.get_document("fund:A") is None
