import asyncio

import pytest

from hermes_pipelines import llm
from hermes_pipelines.errors import AuthenticationError, InvalidDataError, ServiceDown
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.fake_llm_server import (
    ErrorReply,
    NoReply,
    TextReply,
    run_fake_llm_server,
)
from hermes_pipelines_tests.servers import find_free_port


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with run_fake_llm_server() as server:
        yield server


def request_greeting(variables, role="maker", **options):
    endpoint = llm.resolve_endpoint(load_settings(variables), role)
    return asyncio.run(llm.request_completion(endpoint, "Be brief.", "Hello?", **options))


def test_request_completion_uses_chat_completions_and_strips_reasoning(server):
    server.queue_replies(
        "maker",
        TextReply("Hi.", reasoning="They greet me."),
        TextReply("H", finish_reason="length"),
    )
    assert request_greeting(server.build_environment()) == llm.LlmResponse(
        "Hi.", 120, is_truncated=False
    )
    assert server.requests[0].text == "Be brief.\nHello?"
    assert request_greeting(
        server.build_environment(), schema={"type": "object", "properties": {}}
    ).is_truncated
    assert server.requests[1].body["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_request_completion_sends_only_role_key_to_base_url(
    server, tmp_path, monkeypatch, provider
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"{provider.upper()}_API_KEY=planted-dotenv\n")
    variables = server.build_environment() | {
        "HERMES_MAKER_API_KEY": "own",
        "HERMES_CHECKER_MODEL": f"{provider}:checker",
    }
    server.queue_replies("maker", "a")
    server.queue_replies("checker", "b", "c")
    request_greeting(variables, "maker")
    request_greeting(variables, "checker")
    for name in ("OPENAI_API_KEY", "OLLAMA_API_KEY"):
        monkeypatch.setenv(name, "planted-environment")
    request_greeting(variables, "checker")
    assert server.requests[0].headers["authorization"] == "Bearer own"
    assert "planted" not in str(server.requests)


def test_open_model_reads_provider_key_from_dotenv_without_base_url(server, tmp_path, monkeypatch):
    async def get_api_key():
        async with llm.open_model(llm.LlmEndpoint("maker", "openai:model")) as model:
            return model.client.api_key

    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("OPENAI_API_KEY=standard\n")
    assert asyncio.run(get_api_key()) == "standard"


def test_request_completion_sends_max_tokens_to_ollama(server):
    server.queue_replies("maker", "a")
    variables = server.build_environment() | {"HERMES_MAKER_MODEL": "ollama:maker"}
    request_greeting(variables, max_tokens=7)
    assert server.requests[0].body["max_tokens"] == 7


def test_request_completion_uses_role_proxy(server):
    unreachable_url = f"http://127.0.0.1:{find_free_port()}/v1"
    server.queue_replies("maker", "through")
    proxy_variables = {
        "HERMES_MAKER_BASE_URL": unreachable_url,
        "HERMES_MAKER_PROXY": server.url.removesuffix("/v1"),
    }
    assert request_greeting(server.build_environment() | proxy_variables).text == "through"
    assert server.requests[0].path == f"{unreachable_url}/chat/completions"


def test_resolve_endpoint_falls_back_to_maker_without_leaking_its_key():
    maker_variables = {"HERMES_MAKER_MODEL": "openai:a", "HERMES_MAKER_API_KEY": "key"}
    assert llm.resolve_endpoint(load_settings({}), "checker") is None
    assert llm.resolve_endpoint(load_settings(maker_variables), "checker").api_key.reveal() == "key"
    other_url_settings = load_settings(
        maker_variables | {"HERMES_CHECKER_BASE_URL": "http://127.0.0.1:1"}
    )
    assert llm.resolve_endpoint(other_url_settings, "checker").api_key is None
    assert llm.resolve_endpoint(load_settings(maker_variables), "maker", "ollama:b").api_key is None


@pytest.mark.parametrize(
    ("scripted_response", "expected"),
    [
        (ErrorReply(401, "planted-key is wrong"), AuthenticationError),
        (ErrorReply(429, headers={"Retry-After": "7"}), llm.RateLimitError),
        (ErrorReply(503, "planted-key"), ServiceDown),
        (ErrorReply(404, "no such model for planted-key"), InvalidDataError),
        (NoReply(), ServiceDown),
    ],
)
def test_request_completion_classifies_and_redacts_errors_without_retry(
    server, scripted_response, expected
):
    server.queue_replies("maker", scripted_response, "too late")
    timeout_secs = "1" if isinstance(scripted_response, NoReply) else "60"
    extra_variables = {
        "HERMES_MAKER_API_KEY": "planted-key",
        "HERMES_MODEL_TIMEOUT_SECS": timeout_secs,
    }
    with pytest.raises(expected, match="The Maker's model openai:maker") as raised:
        request_greeting(server.build_environment() | extra_variables)
    assert "planted-key" not in str(raised.value)
    assert getattr(raised.value, "wait_secs", 7) == 7


@pytest.mark.parametrize("model_name", ["gpt-5", "nobody:model", "openai:no-key"])
def test_open_model_names_setting_on_initialization_error(server, model_name):
    with pytest.raises(InvalidDataError, match="HERMES_MAKER_MODEL"):
        request_greeting({"HERMES_MAKER_MODEL": model_name})
