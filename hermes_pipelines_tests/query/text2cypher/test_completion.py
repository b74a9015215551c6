"""Test the `llm` source, which returns the completion of a prompt."""

import pytest

from hermes_pipelines.query.agent import get_task_timeout_secs
from hermes_pipelines_tests.fake_llm_server import ErrorReply, NoReply, TextReply
from hermes_pipelines_tests.servers import wait_until


def test_llm_source_caches_by_prompt_and_model(llm_client, llm_server, make_client):
    llm_server.queue_replies("maker", "A bond.", "A loan.")
    llm_server.queue_replies("other", "Debt.")
    first, second = (llm_client.query("What is DBT?", source="llm") for _ in range(2))
    assert first.data == second.data == {"text": "A bond.", "model": "openai:maker", "tokens": 120}
    assert (first.cached, second.cached) == (False, True)
    assert llm_client.query("What is LON?", source="llm").data["text"] == "A loan."
    other_client = make_client(
        maker_model="openai:other", maker_base_url=llm_client.settings.maker_base_url
    )
    assert other_client.query("What is DBT?", source="llm").data["text"] == "Debt."
    assert not llm_client.redis.exists("stats:hot_queries")


def test_llm_source_forwards_options_and_reports_truncation(llm_client, llm_server):
    llm_server.queue_replies("maker", TextReply("A bo", finish_reason="length"))
    result = llm_client.query(
        "Why?", {"instructions": "Be brief.", "max_tokens": "2"}, source="llm"
    )
    [request] = llm_server.requests
    assert (result.truncated, request.text) == (True, "Be brief.\nWhy?")
    assert 2 in (request.body.get("max_tokens"), request.body.get("max_completion_tokens"))


@pytest.mark.parametrize(
    ("replies", "error_kind"),
    [
        ([ErrorReply(401)], "unavailable"),
        ([ErrorReply(500)], "unavailable"),
        ([ErrorReply(429, headers={"Retry-After": "0.01"})] * 3, "busy"),
        ([" "], "failed"),
    ],
)
def test_llm_source_does_not_cache_failure(llm_client, llm_server, replies, error_kind):
    llm_server.queue_replies("maker", *replies, "Because.")
    assert llm_client.query("Why?", source="llm").error_kind == error_kind
    assert llm_client.query("Why?", source="llm").data["text"] == "Because."


def test_llm_source_supports_cancellation(llm_client, llm_server):
    llm_server.queue_replies("maker", NoReply())
    handle = llm_client.submit({"source": "llm", "query": "Why?"})
    wait_until(lambda: llm_server.requests)
    handle.cancel()
    assert handle.result(30).error_kind == "cancelled"


def test_task_timeout_is_longer_for_llm_sources(settings):
    assert (
        get_task_timeout_secs(settings, "neo4j")
        < settings.model_timeout_secs
        < get_task_timeout_secs(settings, "llm")
    )
    assert get_task_timeout_secs(settings, "text2cypher") > 4 * settings.model_timeout_secs


def test_llm_source_reports_missing_llm_and_unknown_option(llm_client, client):
    assert "HERMES_MAKER_MODEL" in client.query("Why?", source="llm").error
    assert "`max_tokens`" in llm_client.query("Why?", {"model": "dearer"}, source="llm").error
