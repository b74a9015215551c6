import json
import re
import socket
import stat
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.errors import FatalError, InvalidDataError
from hermes_pipelines.server import limits
from hermes_pipelines.server.responses import HttpStatusError
from hermes_pipelines.server.tokens import TokenAuthenticator, TokenRole, load_token
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.server.server_process import FUND_COUNT_QUERY


def test_middleware_requires_token_except_for_health_and_agent_card(server):
    paths = server.full_client.get("/openapi.json").json()["paths"]
    routes = [(method, re.sub("[{}]", "", path)) for path in paths for method in paths[path]]
    routes += [("post", "/a2a"), ("post", "/mcp"), ("get", "/.well-known/agent-card.json")]
    for authorization in (
        None,
        "Bearer",
        f"Bearer {server.token}x",
        f"Basic {server.token}",
        b"Bearer \xff",
    ):
        headers = {"Authorization": authorization} if authorization else {}
        responses = {
            path: server.anonymous_client.request(method, path, headers=headers)
            for method, path in routes
        }
        assert {path for path, response in responses.items() if response.status_code != 401} == {
            "/healthz",
            "/.well-known/agent-card.json",
        }
        assert responses["/query"].headers["www-authenticate"] == "Bearer"


def test_read_only_token_cannot_write(server, server_redis):
    assert server.reader_client.post("/triggers", json={}).status_code == 403
    for privileged_field in ({"outbox": "outbox:desk"}, {"name": "fund_count"}):
        assert (
            server.reader_client.post(
                "/query", json={"query": FUND_COUNT_QUERY} | privileged_field
            ).status_code
            == 403
        )
    assert not server_redis.exists("outbox:desk") and not server_redis.hexists(
        "stats:query_to_cypher", "fund_count"
    )
    assert server.drain_inbox() == []


def test_full_token_can_set_outbox(server, server_redis):
    server.full_client.post("/query", json={"query": FUND_COUNT_QUERY, "outbox": "outbox:desk"})
    assert json.loads(server_redis.lpop("outbox:desk"))["data"] == [{"funds": 2}]


@pytest.mark.parametrize("path", ["/query", "/triggers", "/a2a", "/mcp"])
def test_middleware_rejects_large_or_deeply_nested_body(server, path):
    large_body = b" " * 2_000_001
    assert server.full_client.post(path, content=large_body).status_code == 413
    # chunked, with no Content-Length
    assert server.full_client.post(path, content=iter([large_body])).status_code == 413
    deep_response = server.full_client.post(path, content=b"[" * 100_000)
    assert (deep_response.status_code, "32 levels" in deep_response.json()["error"]) == (400, True)


def test_server_rejects_oversized_headers(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"x" * 64_000)
        assert b"64,000 bytes" in b"".join(iter(lambda: connection.recv(4096), b""))


def test_unknown_route_or_method_refers_to_openapi_document(server):
    not_found, not_allowed = server.full_client.get("/docs"), server.full_client.get("/query")
    assert (not_found.status_code, not_allowed.status_code, not_allowed.headers["allow"]) == (
        404,
        405,
        "POST",
    )
    assert "/openapi.json" in not_found.json()["error"]


@given(st.integers(1, 40), st.text('[]{}"\\a'))
def test_check_json_depth_ignores_brackets_in_strings(depth, text):
    value, is_rejected = text, True
    for level in range(depth):
        value = [text, value] if level % 2 else {text: value}
    with suppress(InvalidDataError):
        limits.check_json_depth(json.dumps(value).encode())
        is_rejected = False
    assert is_rejected == (depth > 32)


def test_token_bucket_allows_burst_then_refill_rate(monkeypatch):
    now = 0
    monkeypatch.setattr(limits, "monotonic", lambda: now)
    bucket = limits.TokenBucket("calls", per_second=2, burst=5)
    for now, allowed_count in ((0, 5), (1, 2), (1000, 5)):  # noqa: B007
        for _ in range(allowed_count):
            bucket.consume_token()
        with pytest.raises(HttpStatusError, match="2 calls per second"):
            bucket.consume_token()


def test_load_token_generates_persistent_owner_only_files(settings):
    initial_tokens = [load_token(settings, role).reveal() for role in TokenRole]
    assert initial_tokens == [load_token(settings, role).reveal() for role in TokenRole]
    assert initial_tokens[0] != initial_tokens[1] and min(map(len, initial_tokens)) >= 40
    for name in ("api_token", "api_read_token"):
        assert stat.S_IMODE((settings.data_dir / name).stat().st_mode) == 0o600


def test_authenticator_rejects_empty_token_file(settings):
    (settings.ensure_directory() / "api_token").write_text("\n")
    with pytest.raises(FatalError, match="api_token"):
        TokenAuthenticator(settings)


def test_authenticator_rejects_identical_tokens(monkeypatch):
    monkeypatch.setenv("HERMES_API_TOKEN", "same")
    monkeypatch.setenv("HERMES_API_READ_TOKEN", "same")
    with pytest.raises(FatalError, match="must differ"):
        TokenAuthenticator(load_settings())
