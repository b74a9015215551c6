"""Test text2cypher against a Bolt server, over HTTP, and with a real LLM."""

import pytest

from hermes_pipelines.analytics.projections import graph
from hermes_pipelines.client import Client
from hermes_pipelines.ingest.loader import load_files
from hermes_pipelines.query.questions import evaluation
from hermes_pipelines.query.questions.evaluation import matches_expected_rows
from hermes_pipelines.query.text2cypher import bundled, completion
from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines_tests.bolt_server import run_bolt_server
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.query.text2cypher.helpers import (
    QUESTION,
    TOTAL_VALUE_QUERY,
    configure_llm,
)
from hermes_pipelines_tests.server.server_process import start_server

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def bolt(tmp_path_factory):
    with run_bolt_server(tmp_path_factory.mktemp("bolt")) as server:
        yield server


def test_bundled_questions_return_expected_rows_on_bolt_server(
    bolt, sample_settings, llm_server, tmp_path
):
    settings = configure_llm(bolt.build_settings(sample_settings), llm_server)
    load_files(evaluation.write_sample_files(tmp_path / "files"), settings)
    graph.refresh_graph(settings)
    expected, mismatches = evaluation.load_expected_rows(), {}
    with Client(settings) as client:
        for name, entry in bundled.load_questions().items():
            llm_server.queue_replies("maker", *[entry.cypher] * entry.sample_only)
            result = client.ask(entry.question)
            if not (result.ok and matches_expected_rows(result.data, expected[name], entry.ranked)):
                mismatches[name] = result.error or result.data
    assert mismatches == {}
    assert '"name": "Belivpeak Software Inc"' in llm_server.requests[0].text


def test_ask_describes_and_validates_external_graph_schema(bolt, settings, llm_server):
    settings = configure_llm(bolt.build_settings(settings), llm_server)
    with neo4j.get_query_server(settings).open_session("WRITE") as session:
        session.run(
            "CREATE (:Portfolio {name: 'Northwind'})-[:OWNS {usd: 7}]->(:Asset {isin: 'X'})"
        ).consume()
    llm_server.queue_replies(
        "maker",
        "MATCH (f:Fund) RETURN count(f) AS usd",
        "MATCH (:Portfolio)<-[o:OWNS]-(:Asset) RETURN sum(o.usd) AS usd",
        "MATCH (:Portfolio)-[o:OWNS]->(:Asset) RETURN sum(o.value) AS usd",
        "MATCH (:Portfolio)-[o:OWNS]->(:Asset) RETURN sum(o.usd) AS usd",
    )
    with Client(settings) as client:
        assert client.ask("What does Northwind own?").data == [{"usd": 7}]
    prompt_text = llm_server.requests[-1].text
    assert "Filing" not in prompt_text
    expected_fragments = [
        "(:Portfolio)-[:OWNS]->(:Asset)",
        '"name": "Northwind"',
        "type 'Fund'",
        "direction",
    ]
    assert [
        fragment
        for fragment in [*expected_fragments, "no property 'value'"]
        if fragment not in prompt_text
    ] == []
    with Client(helpers.override_settings(settings, maker_model=None)) as client:
        assert client.ask("what does northwind own").data == [{"usd": 7}]
        assert "do not apply" in client.ask("How many funds are there?").error


def test_ask_quotes_external_names_and_accepts_elements_outside_cached_sample(
    bolt, settings, llm_server
):
    settings = configure_llm(bolt.build_settings(settings), llm_server)
    llm_server.queue_replies(
        "maker",
        "MATCH (p:`Model Portfolio`) RETURN p.`base currency` AS currency",
        "MATCH (p:`Model Portfolio`)-[:RUN_BY]->(m:Manager) RETURN p.fee AS fee, m.age AS age",
    )
    with (
        neo4j.get_query_server(settings).open_session("WRITE") as session,
        Client(settings) as client,
    ):
        session.run(
            "CREATE (:`Model Portfolio` {name: 'Northwind', `base currency`: 'EUR'})"
            "-[:OWNS]->(:Asset)"
        ).consume()
        assert client.ask("What currency is Northwind in?").data == [{"currency": "EUR"}]
        session.run(
            "CREATE (:`Model Portfolio` {fee: 2})-[:RUN_BY]->(:Manager {age: 40})"
        ).consume()
        assert client.ask("List fees and manager ages").data == [{"fee": 2, "age": 40}]
    first_prompt, second_prompt = (request.text for request in llm_server.requests)
    assert "(:`Model Portfolio`)-[:OWNS]->(:Asset)" in first_prompt
    assert '"name": "Northwind"' in first_prompt
    assert "RUN_BY" not in second_prompt


def test_llm_and_text2cypher_sources_work_over_http(llm_client, llm_server):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY, "Because.")
    with start_server(llm_client.settings, **llm_server.build_environment("maker")) as http_server:
        text2cypher_result, llm_result = (
            http_server.reader_client.post(
                "/query", json={"source": source, "query": QUESTION}
            ).json()
            for source in ("text2cypher", "llm")
        )
    assert (text2cypher_result["data"], text2cypher_result["cypher"]) == (
        helpers.OLD_TOTAL,
        TOTAL_VALUE_QUERY,
    )
    assert llm_result["data"]["text"] == "Because."


@pytest.mark.real_model
def test_evaluate_model_completes_with_real_llm(developer_environment, settings, monkeypatch):
    """Check the protocol only, not the LLM's accuracy."""
    if not (url := developer_environment.get("HERMES_TEST_MODEL_URL")):
        pytest.skip("HERMES_TEST_MODEL_URL is not set to a Chat Completions server")
    model_name = developer_environment.get("HERMES_TEST_MODEL", "local")
    llm_settings = helpers.override_settings(
        settings, maker_model=f"openai:{model_name}", maker_base_url=SecretValue(url)
    )
    replies, request_completion = [], completion.request_completion

    async def record_reply(*arguments):
        replies.append(await request_completion(*arguments))
        return replies[-1]

    monkeypatch.setattr(completion, "request_completion", record_reply)
    [result] = evaluation.evaluate_model(llm_settings, None, 1, print).results
    assert result.call_count == len(replies)  # a call that timed out has no reply
    assert result.token_count == sum(reply.token_count for reply in replies) > 0
    assert any(reply.text.strip() for reply in replies)
