"""Set every secret setting to a marker value, then search all outputs for the marker."""

import logging
import socket
import subprocess
import sys
from typing import get_args

import dagster as dg
import msgspec
import pytest

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.resources import build_default_resources
from hermes_pipelines.defs.runtime import supervision
from hermes_pipelines.errors import AuthenticationError, FatalError, ServiceDown
from hermes_pipelines.operations.error_classification import EscalationError
from hermes_pipelines.operations.monitoring import metrics
from hermes_pipelines.operations.notifier.senders import feishu, github, telegram
from hermes_pipelines.settings import SecretValue, Settings, load_settings
from hermes_pipelines_tests.operations.notifier.fake_servers import (
    run_mail_server,
    run_notification_server,
)
from hermes_pipelines_tests.pipeline_harness import build_holding

SECRET_MARKER = "planted"


@pytest.fixture
def marked_secrets(monkeypatch):
    """Yield the environment variables and a function that returns all sent notifications."""
    with (
        run_notification_server() as services,
        run_mail_server() as mail,
        socket.socket() as closed_socket,
    ):
        closed_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed_socket.getsockname()[1]}"
        schemes = {"REDIS": "redis", "NEO4J": "bolt", "COUCH": "couchbase", "DAGST": "postgresql"}
        variables = {"OPENAI_API_KEY": f"sk-{SECRET_MARKER}-provider-key"}
        for field in msgspec.structs.fields(Settings):
            if SecretValue in get_args(field.type):
                name, secret = field.encode_name, f"{SECRET_MARKER}-{field.name}"
                is_url = name.endswith(("URL", "URI", "STRING", "PROXY"))
                url = f"{schemes.get(name[:5], 'http')}://user:{secret}@{address}"
                variables[name] = url if is_url else secret
        variables["HERMES_NOTIFY_URLS"] = " ".join([*services.urls.values(), mail.url])
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

        def dump_notifications():
            assert (
                services.feishu_messages
                and services.telegram_messages
                and services.issues
                and mail.received
            )
            parts = [part for _, message in mail.received for part in message.walk()]
            emails = [(part["Subject"], part.get_payload(decode=True)) for part in parts]
            return repr(
                [
                    services.feishu_messages,
                    services.telegram_messages,
                    services.issues,
                    services.webhook_messages,
                    emails,
                ]
            )

        yield variables, dump_notifications


def find_leaks(*directories, **texts):
    files = (path for directory in directories for path in directory.rglob("*") if path.is_file())
    contents = {str(path): path.read_bytes().decode(errors="replace") for path in files} | texts
    offsets = {name: text.find(SECRET_MARKER) for name, text in contents.items()}
    return {
        name: contents[name][max(offset - 80, 0) : offset + 40]
        for name, offset in offsets.items()
        if offset >= 0
    }


def test_supervision_redacts_secrets_from_errors_logs_and_metadata(
    marked_secrets, data_dir, tmp_path, monkeypatch, capfd, caplog
):
    variables, dump_notifications = marked_secrets
    all_secrets = " ".join(variables.values())
    (draft := tmp_path / "draft.md").write_text(all_secrets)
    caplog.set_level(logging.DEBUG)
    for service in (feishu.FeishuSender, telegram.TelegramSender, github.GitHubIssueSender):
        monkeypatch.setattr(service, "min_interval_secs", 0)
    policy = supervision.RETRY_POLICY._replace(delay=0.001, max_retries=1)
    monkeypatch.setattr(supervision, "RETRY_POLICY", policy)

    def build_leaking_asset(name, error=None):
        @dg.asset(name=name, retry_policy=policy)
        @supervision.supervise_asset(needs_redis=False)
        def leak_secrets(context, attempt):
            attempt.record_skipped_item(all_secrets)
            attempt.save_lesson(all_secrets)
            attempt.save_idempotency_key("url", variables["HERMES_MAKER_BASE_URL"])
            context.log.warning(all_secrets)
            if error:
                raise error from OSError(all_secrets)
            attempt.finish_run("published", all_secrets, text=all_secrets, files=[draft])
            yield dg.MaterializeResult(metadata={"detail": all_secrets, "list": [all_secrets]})

        return leak_secrets

    errors = [
        error_class(all_secrets)
        for error_class in (ServiceDown, AuthenticationError, FatalError, ValueError)
    ]
    errors += [EscalationError(all_secrets, [draft]), None]
    (home := tmp_path / "dagster").mkdir()
    with dg.DagsterInstance.local_temp(str(home), {"telemetry": {"enabled": False}}) as instance:
        result = dg.materialize(
            [build_leaking_asset(f"job_{number}", error) for number, error in enumerate(errors)],
            resources=build_default_resources(),
            instance=instance,
            tags=tags.build_daemon_run_tags("test"),
            raise_on_error=False,
        )
        events = repr(instance.all_logs(result.run_id))

    assert len(result.get_step_failure_events()) == 5 and "***" in events
    metrics_text = metrics.render_metrics(load_settings()).decode()
    output = caplog.text + "".join(capfd.readouterr())
    assert (
        find_leaks(
            data_dir,
            home,
            events=events,
            sent=dump_notifications(),
            output=output,
            page=metrics_text,
        )
        == {}
    )


@pytest.mark.extended
def test_cli_leaks_no_secret_when_all_services_are_down(
    pipeline, marked_secrets, data_dir, monkeypatch
):
    def run_failing_command(*arguments):
        command = [sys.executable, "-m", "hermes_pipelines", *arguments]
        process = subprocess.run(command, capture_output=True, text=True)
        assert process.returncode == 1
        return process.stdout + process.stderr

    pipeline.load_filing(build_holding(100))
    output = run_failing_command("refresh")
    monkeypatch.delenv("DAGSTER_POSTGRES_URL")  # no job starts while Postgres is down
    output += (
        run_failing_command("refresh")
        + run_failing_command("status")
        + run_failing_command("status", "--json")
    )
    assert "cannot be reached" in output
    assert find_leaks(data_dir, output=output, sent=marked_secrets[1]()) == {}
