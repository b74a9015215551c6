"""Test `Client.ask` with a fake LLM server and a real graph."""

import threading

import psutil
import pytest

from hermes_pipelines.client import Client
from hermes_pipelines.query.hot.publishing import publish_selection
from hermes_pipelines.query.hot.selection import select_hot_queries
from hermes_pipelines.query.questions import corrections
from hermes_pipelines.query.text2cypher.store import TranslationStore
from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.query_metrics import read_metrics
from hermes_pipelines_tests.fake_llm_server import ErrorReply, NoReply, TextReply
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.query.helpers import NEW_TOTAL, OLD_TOTAL
from hermes_pipelines_tests.query.text2cypher.helpers import (
    POSITION_COUNT_QUERY,
    QUESTION,
    TOTAL_VALUE_QUERY,
    configure_llm,
)
from hermes_pipelines_tests.servers import wait_until

REVERSED_QUERY = "MATCH (f:Fund)<-[:FILED]-(g:Filing) RETURN count(g) AS total"


def test_ask_returns_rows_and_cypher(llm_client, llm_server):
    llm_server.queue_replies(
        "maker", f"Sure! Here it is:\n```cypher\n{TOTAL_VALUE_QUERY};\n```\nIt adds up the values."
    )
    result = llm_client.ask(QUESTION)
    assert (result.source, result.data, result.cached) == ("text2cypher", OLD_TOTAL, False)
    assert (result.cypher, result.written_by) == (TOTAL_VALUE_QUERY, "openai:maker")


def test_prompt_includes_schema_dialect_data_and_similar_examples(llm_client, llm_server):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY)
    llm_client.ask("Which funds are exposed to Japan the most?")
    [request] = llm_server.get_requests("maker")
    assert "(:Filing)-[:HOLDS]->(:Security)" in request.text
    assert "date('2025-12-31')" in request.text
    assert '"quarters": ["2025Q1"]' in request.text
    assert "Example: Which funds are exposed to Japan, and by how much?" in request.text
    assert not request.tools


def test_ask_reuses_saved_translation_after_redis_loss(llm_client, client, llm_server):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY)
    llm_client.ask(QUESTION)
    repeated = llm_client.ask("  what is EVERYTHING   worth ")
    assert (repeated.data, repeated.cached) == (OLD_TOTAL, True)
    client.redis.flushall()
    embedded_redis.stop_server(client.settings.ensure_directory("redis"))
    assert client.ask(QUESTION).data == OLD_TOTAL  # this client has no LLM configured
    assert len(llm_server.requests) == 1


def test_ask_returns_current_data_for_saved_translation(llm_client, llm_server, datasets):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY)
    assert llm_client.ask(QUESTION).data == OLD_TOTAL
    helpers.install_graph(llm_client.settings, datasets.new)
    assert llm_client.ask(QUESTION).data == NEW_TOTAL


def test_delete_translation_withdraws_its_hot_query(llm_client, llm_server):
    llm_server.queue_replies("maker", POSITION_COUNT_QUERY, TOTAL_VALUE_QUERY)
    for _ in range(3):
        llm_client.ask(QUESTION, name="worth")
    assert llm_client.redis.zrange("stats:hot_queries", 0, -1, withscores=True) == [(b"worth", 3)]
    metrics = read_metrics(llm_client.redis)
    assert (metrics.misses, metrics.hits) == (1, 2)
    publish_selection(select_hot_queries(llm_client.settings), llm_client.settings)
    assert llm_client.aggregate("worth").rows == [{"total": 3}]

    assert corrections.delete_translation(llm_client.settings, QUESTION.upper())[1] == ["worth"]
    assert not llm_client.redis.exists("pre_agg:result:worth")
    result = llm_client.ask(QUESTION, name="worth")
    assert (result.data, result.note) == (OLD_TOTAL, None)


@pytest.mark.parametrize("error_count", [1, 2, 3])
def test_ask_repairs_up_to_three_errors(llm_client, llm_server, error_count):
    invalid_replies = [
        REVERSED_QUERY,
        "MATCH (f:Fund) RETURN f.title AS t",
        TextReply(TOTAL_VALUE_QUERY, finish_reason="length"),
    ][:error_count]
    llm_server.queue_replies("maker", *invalid_replies, TOTAL_VALUE_QUERY)
    assert llm_client.ask(QUESTION).data == OLD_TOTAL
    prompt_text = llm_server.get_requests("maker")[-1].text
    feedback_fragments = ["Check the direction", "no property 'title'", "cut off"]
    assert [
        fragment for fragment in feedback_fragments if fragment in prompt_text
    ] == feedback_fragments[:error_count]


def test_ask_fails_and_saves_nothing_after_fourth_error(llm_client, llm_server):
    llm_server.queue_replies("maker", *[REVERSED_QUERY] * 5)
    result = llm_client.ask(QUESTION)
    assert (result.error_kind, result.data, len(llm_server.requests)) == ("invalid", None, 4)
    assert "Check the direction" in result.error
    assert REVERSED_QUERY in result.error
    assert not TranslationStore(llm_client.settings).list_translations()


@pytest.mark.parametrize(
    ("reply", "expected_feedback"),
    [
        ("MATCH (f:Fund) DETACH DELETE f RETURN 1 AS done", "DETACH"),
        ("MATCH (c:Company) RETURN c.name AS name", "no label 'Company'"),
        (helpers.TOTAL_QUERY, "every period"),
        ("RETURN 60 AS total", "reads nothing"),
        ("MATCH (f:Fund {id: $id}) RETURN f.name AS fund", "in place of $id"),
        ("MATCH (i:Issuer {name: 'Nobody'}) RETURN count(i) AS n", "No Issuer has a name"),
        ("MATCH (g:Filing {quarter: '2025Q1'}) RETURN count(g) AS n", "out of date"),
        ("MATCH (f:Fund) RETURN size(f.name) / (size(f.id) - 10) AS n", "failed"),
        ("I am not sure what you mean.", "no Cypher"),
        ("", "no Cypher"),
    ],
)
def test_repair_prompt_includes_validation_error(llm_client, llm_server, reply, expected_feedback):
    llm_server.queue_replies("maker", reply, TOTAL_VALUE_QUERY)
    assert llm_client.ask(QUESTION).cypher == TOTAL_VALUE_QUERY
    assert (
        expected_feedback
        in llm_server.get_requests("maker")[1].text.rpartition("It was refused:")[2]
    )


@pytest.mark.parametrize("question", ["Which funds are exposed to Brazil?", "Top 7 in Japan?"])
def test_ask_rejects_copied_example_for_different_question(llm_client, llm_server, question):
    def copy_example(request):
        example = request.text.partition("exposed to Japan, and by how much?\n")[2]
        return example.partition("\n\n")[0]

    llm_server.queue_replies("maker", copy_example, "CANNOT: I only know the example.")
    assert not llm_client.ask(question).ok
    assert "an example's Cypher" in llm_server.get_requests("maker")[1].text


def test_ask_reports_reason_if_llm_declines(llm_client, llm_server):
    llm_server.queue_replies("maker", "CANNOT: the graph has no fees.")
    result = llm_client.ask("Which fund is cheapest?")
    assert (result.error_kind, len(llm_server.requests)) == ("invalid", 1)
    assert "the graph has no fees" in result.error


def test_ask_neither_retries_nor_leaks_rejected_api_key(llm_client, llm_server):
    llm_server.queue_replies("maker", ErrorReply(401, "bad key planted-key"))
    with Client(
        helpers.override_settings(llm_client.settings, maker_api_key=SecretValue("planted-key"))
    ) as client:
        result = client.ask(QUESTION)
    assert (result.error_kind, len(llm_server.requests)) == ("unavailable", 1)
    assert "HERMES_MAKER_API_KEY" in result.error
    assert "planted-key" not in result.error


def test_ask_retries_short_rate_limit_and_reports_long_one(llm_client, llm_server):
    llm_server.queue_replies(
        "maker", ErrorReply(429, headers={"Retry-After": "120"}), ErrorReply(429), TOTAL_VALUE_QUERY
    )
    rejected = llm_client.ask(QUESTION)
    assert (rejected.error_kind, "in 120 s" in rejected.error) == ("busy", True)
    assert llm_client.ask(QUESTION).data == OLD_TOTAL


def test_ask_times_out_on_unresponsive_llm(llm_client, llm_server):
    llm_server.queue_replies("maker", NoReply())
    with Client(helpers.override_settings(llm_client.settings, model_timeout_secs=0.5)) as client:
        result = client.ask(QUESTION)
    assert result.error_kind == "timeout"
    assert "HERMES_MODEL_TIMEOUT_SECS" in result.error


def test_cancel_closes_llm_connection_and_saves_nothing(llm_client, llm_server):
    llm_server.queue_replies("maker", NoReply())
    handle = llm_client.submit({"source": "text2cypher", "query": QUESTION})

    def is_connected():
        peers = [connection.raddr for connection in psutil.Process().net_connections("tcp")]
        return ("127.0.0.1", llm_server.server_port) in peers

    wait_until(lambda: llm_server.requests)
    assert is_connected()
    handle.cancel()
    assert handle.result(30).error_kind == "cancelled"
    wait_until(lambda: not is_connected())
    assert not TranslationStore(llm_client.settings).list_translations()


def test_ask_coalesces_concurrent_identical_questions(llm_client, llm_server):
    release = threading.Event()
    llm_server.queue_replies("maker", lambda _: release.wait(30) and TOTAL_VALUE_QUERY)
    texts = [QUESTION, QUESTION.lower(), QUESTION.upper()]
    handles = [llm_client.submit({"source": "text2cypher", "query": text}) for text in texts]
    wait_until(lambda: llm_server.requests)
    handles[0].cancel()
    release.set()
    assert [handle.result(30).data for handle in handles[1:]] == [OLD_TOTAL] * 2
    assert len(llm_server.requests) == 1


def test_ask_queues_only_questions_that_need_llm(llm_client, llm_server):
    llm_server.queue_replies("maker", NoReply())
    with Client(
        helpers.override_settings(llm_client.settings, query_concurrency=1, query_queue_limit=1)
    ) as client:
        first_handle = client.submit({"source": "text2cypher", "query": QUESTION})
        wait_until(lambda: llm_server.requests)
        later_handles = [
            client.submit({"source": "text2cypher", "query": f"Top {count}?"}) for count in (1, 2)
        ]
        [rejected] = wait_until(
            lambda: [handle.result() for handle in later_handles if handle.done()]
        )
        assert rejected.error_kind == "busy"
        assert client.ask("How many funds are there?").data == [{"funds": 1}]
        assert (first_handle.done(), len(llm_server.requests)) == (False, 1)


def test_ask_uses_llm_of_running_agent(llm_client, client, llm_server):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY)
    with (
        helpers.run_agent_thread(configure_llm(client.settings, llm_server)),
        Client(client.settings) as caller,
    ):
        result = caller.ask(QUESTION)
    assert (result.data, result.cypher) == (OLD_TOTAL, TOTAL_VALUE_QUERY)


def test_ask_without_llm_names_setting_and_suggests_questions(llm_client, client):
    result = client.ask("How much exposure do we have to each sector?")
    assert result.error_kind == "invalid"
    assert "HERMES_MAKER_MODEL" in result.error
    assert "What is the exposure by sector" in result.error


def test_ask_without_graph_does_not_call_llm(settings, llm_server):
    with Client(configure_llm(settings, llm_server)) as client:
        assert client.ask(QUESTION).error_kind == "no_data"
    assert not llm_server.requests


def test_user_translation_takes_precedence_and_becomes_example(llm_client, llm_server):
    llm_server.queue_replies("maker", POSITION_COUNT_QUERY, TOTAL_VALUE_QUERY)
    llm_client.ask(QUESTION)
    assert (
        corrections.save_user_translation(llm_client.settings, QUESTION, TOTAL_VALUE_QUERY)
        == OLD_TOTAL
    )
    result = llm_client.ask(QUESTION)
    assert (result.data, result.written_by) == (OLD_TOTAL, "user")
    llm_client.ask("So what is it all worth?")
    assert (
        f"Example: {QUESTION}\n```cypher\n{TOTAL_VALUE_QUERY}"
        in llm_server.get_requests("maker")[1].text
    )


def test_llm_translation_is_never_an_example(llm_client, llm_server):
    llm_server.queue_replies("maker", POSITION_COUNT_QUERY, TOTAL_VALUE_QUERY)
    llm_client.ask(QUESTION)
    llm_client.ask("So what is everything worth?")
    assert POSITION_COUNT_QUERY not in llm_server.get_requests("maker")[1].text


@pytest.mark.parametrize(
    "fields",
    [{}, {"query": " ?! "}, {"query": "why " * 600}, {"query": "Why?", "params": {"n": 1}}],
)
def test_text2cypher_source_rejects_invalid_question(llm_client, llm_server, fields):
    assert llm_client.query(source="text2cypher", **fields).error_kind == "invalid"
    assert not llm_server.requests
