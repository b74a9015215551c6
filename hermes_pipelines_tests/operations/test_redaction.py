from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.settings import load_settings


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("NEO4J_PASSWORD", "hunter2", "hunter2"),
        ("REDIS_URL", "redis://:p%40ss-word@cache:6379/0", "p@ss-word"),
        ("REDIS_URL", "unix:///run/r.sock?password=opensesame", "opensesame"),
        ("DAGSTER_POSTGRES_URL", "postgresql://me:a#b/c@d-e@db/runs", "a#b/c@d-e"),
        ("HERMES_MAKER_BASE_URL", "https://gateway/0123456789abcdef/v1", "0123456789abcdef"),
        ("HERMES_NOTIFY_URLS", "a://x alerts=tgram://1:AAE-token-token/2", "AAE-token-token"),
        ("HERMES_NOTIFY_URLS", "feishu://0f1e2d3c-aaaa,json://h", "0f1e2d3c-aaaa"),
        ("HERMES_NOTIFY_URLS", "feishu://t?secret=s3cr3t;json://h", "s3cr3t"),
        ("HERMES_NOTIFY_URLS", "github://ghp_0123456789@a/b", "ghp_0123456789"),
    ],
)
def test_redact_secrets_masks_secret_outside_its_url(name, value, secret):
    assert redact_secrets(f"refused '{secret}'.", load_settings({name: value})) == "refused '***'."


def test_redact_secrets_masks_provider_key(settings, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-planted")
    assert redact_secrets("bad key sk-ant-planted", settings) == "bad key ***"


def test_redact_secrets_masks_unconfigured_credentials(settings):
    text = "GET https://me:pw@proxy/x, Bearer abcdefghijklmnop.qr"
    assert redact_secrets(text, settings) == "GET https://***@proxy/x, Bearer ***"


def test_redact_secrets_preserves_hosts_commands_and_numbers():
    settings = load_settings(
        {
            "REDIS_URL": "redis://cache:6379/0",
            "NEO4J_PASSWORD": "12",
            "BOND_RISK_UI_KEY": "ui:bond_risk",
            "HERMES_NOTIFY_URLS": "ntfy://hermes-pipelines github://ghp_0123456789@a/holdings-team",
        }
    )
    text = "redis://cache:6379/0 ui:bond_risk 3.12 12,500 2025-12-31 hermes-pipelines holdings-team"
    assert redact_secrets(text, settings) == text


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x17F), min_size=8, max_size=30))
def test_redact_secrets_masks_every_encoding_of_password(password):
    password = f"pw{password}"
    settings = load_settings({"NEO4J_PASSWORD": password})
    assert redact_secrets(f"{password} {quote(password, safe='')}", settings) == "*** ***"
