import logging
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.operations.notifier.notifier import JobNotifier, flush_outbox
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.notifier.senders import feishu, text
from hermes_pipelines_tests.operations.helpers import advance_clock
from hermes_pipelines_tests.operations.notifier import fake_servers
from hermes_pipelines_tests.operations.notifier.fake_servers import DROP_RESPONSE, run_mail_server

MARKUP_TEXT = (
    '<at user_id="all">x</at> <!channel> @everyone [a](http://b) <b>&amp;</b> ``` *_x_* \\n'
)


def send_report(settings, body, title="published", **options):
    notifier = JobNotifier(settings, "job")
    notifier.post_report(title, body, **options)
    notifier.send_pending()
    return [message.last_error for message in NotificationOutbox(settings).list_pending()]


def test_feishu_sender_signs_message(fake_services, make_notify_settings):
    assert send_report(make_notify_settings(fake_services.urls["feishu"]), "净值 up 1.5%") == []
    assert fake_services.feishu_messages == ["job: published\n净值 up 1.5%"]


def test_compute_signature_matches_feishu_reference():
    assert (
        feishu.compute_signature(1599360473, "secret")
        == "q4jswNiMy51J5JuQV566yJat0/lQ/c+22kINzUgKsGU="
    )


def test_feishu_sender_detects_error_in_http_200(fake_services, make_notify_settings):
    [last_error] = send_report(make_notify_settings(fake_services.urls["feishu"] + "-wrong"), "x")
    assert "19021" in last_error and "URL 1" in last_error


@pytest.mark.parametrize(
    ("reason", "is_message_specific"), [("Bad Request", True), ("too many request", False)]
)
def test_feishu_sender_distinguishes_rate_limit_from_bad_request(
    fake_services, reason, is_message_specific
):
    fake_services.scripted_responses = [(400, {"code": 9499, "msg": reason}, {})]
    with pytest.raises(feishu.SendError, match=reason) as raised:
        feishu.FeishuSender(fake_services.urls["feishu"]).send_part(None, "text", is_retry=False)
    assert raised.value.is_message_specific == is_message_specific


def test_feishu_sender_splits_long_text_under_20_kb(fake_services, make_notify_settings):
    body = "\n".join(f'第{number}行 "1,234.5" 市值' for number in range(1500))
    assert send_report(make_notify_settings(fake_services.urls["feishu"]), body) == []
    assert len(fake_services.feishu_messages) > 1
    assert "".join(fake_services.feishu_messages) == f"job: published\n{body}"


def test_telegram_sender_measures_limit_in_utf16(fake_services, make_notify_settings):
    body = "📈 " * 2500 + "end"
    assert send_report(make_notify_settings(fake_services.urls["telegram"]), body) == []
    assert (
        "".join(request_body["text"] for request_body in fake_services.telegram_messages)
        == f"job: published\n{body}"
    )
    assert {request_body["chat_id"] for request_body in fake_services.telegram_messages} == {
        "-10042"
    }


def test_telegram_sender_honors_retry_after(fake_services, make_notify_settings, monkeypatch):
    settings = make_notify_settings(fake_services.urls["telegram"])
    fake_services.scripted_responses = [
        (429, {"ok": False, "parameters": {"retry_after": 200}}, {})
    ]
    assert len(send_report(settings, "x")) == 1
    advance_clock(monkeypatch, 150)
    flush_outbox(settings)
    assert len(fake_services.request_times) == 1
    advance_clock(monkeypatch, 51)
    flush_outbox(settings)
    assert len(fake_services.telegram_messages) == 1


def test_dispatcher_waits_inline_for_short_retry_after(fake_services, make_notify_settings):
    fake_services.scripted_responses = [
        (429, {"ok": False, "parameters": {"retry_after": 0.2}}, {})
    ]
    assert send_report(make_notify_settings(fake_services.urls["telegram"]), "x") == []
    assert fake_services.request_times[1] - fake_services.request_times[0] >= 0.2


def test_github_sender_closes_only_the_recovered_alert_issue(fake_services, make_notify_settings):
    notifier = JobNotifier(make_notify_settings(fake_services.urls["github"]), "job")
    notifier.post_alert("failed (check)", "Totals differ.")
    notifier.post_alert("run_fail", "Four runs failed.")
    notifier.send_pending()
    fake_services.issues += [
        {"number": number, "state": "open", "body": None} for number in range(3, 150)
    ]
    notifier.post_recovery("failed (check)", "Cleared.")
    notifier.send_pending()
    first, second = fake_services.issues[:2]
    assert (first["title"], first["labels"]) == ("[ALERT] job: failed (check)", ["pipeline", "ops"])
    assert (first["state"], second["state"]) == ("closed", "open")
    assert "Cleared." in first["comment"]


def test_github_sender_does_not_duplicate_issue_after_lost_response(
    fake_services, make_notify_settings, monkeypatch
):
    settings = make_notify_settings(fake_services.urls["github"])
    fake_services.scripted_responses = [DROP_RESPONSE]
    assert len(send_report(settings, "x")) == 1
    advance_clock(monkeypatch, 60)
    flush_outbox(settings)
    assert (len(fake_services.issues), NotificationOutbox(settings).list_pending()) == (1, [])


def test_github_sender_truncates_body(fake_services, make_notify_settings):
    assert (
        send_report(make_notify_settings(fake_services.urls["github"]), "12345.678 " * 10_000) == []
    )
    assert "12345.678\n[Truncated" in fake_services.issues[0]["body"]


@pytest.mark.parametrize("limit", ["primary", "secondary", "secondary with a header"])
def test_github_sender_honors_rate_limits(fake_services, make_notify_settings, monkeypatch, limit):
    headers = {
        "primary": {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 60},
        "secondary with a header": {"retry-after": 60},
    }.get(limit, {})
    fake_services.scripted_responses = [
        (403, {"message": "You have exceeded a rate limit"}, headers)
    ]
    settings = make_notify_settings(fake_services.urls["github"])
    send_report(settings, "x")
    advance_clock(monkeypatch, 30)
    flush_outbox(settings)
    assert fake_services.issues == []
    advance_clock(monkeypatch, 31)
    flush_outbox(settings)
    assert len(fake_services.issues) == 1


def test_apprise_sender_sends_plain_text_email_with_attachments(make_notify_settings, tmp_path):
    (draft := tmp_path / "draft.md").write_text("# Draft")
    with run_mail_server() as mailbox:
        title = "净值\r\nBcc: thief@example.com"
        assert (
            send_report(make_notify_settings(mailbox.url), MARKUP_TEXT, title, files=[draft]) == []
        )
    assert sorted(recipients for recipients, _ in mailbox.received) == [
        ["desk@example.com"],
        ["ops@example.com"],
    ]
    message = mailbox.received[0][1]
    assert (message["Subject"], message["Bcc"]) == ("job: 净值 Bcc: thief@example.com", None)
    assert message.get_body(["html"]) is None
    assert MARKUP_TEXT in message.get_body(["plain"]).get_content()
    [attachment] = message.iter_attachments()
    assert (attachment.get_filename(), attachment.get_content()) == ("draft.md", "# Draft")


def test_apprise_sender_queues_email_after_authentication_error(make_notify_settings):
    with run_mail_server() as mailbox:
        [last_error] = send_report(
            make_notify_settings(mailbox.url.replace("bot:", "bot:wrong")), "x"
        )
    assert "(email)" in last_error and mailbox.received == []


def test_apprise_sender_supports_generic_url(fake_services, make_notify_settings):
    assert send_report(make_notify_settings(fake_services.urls["hook"]), "All is well.") == []
    [request_body] = fake_services.webhook_messages
    assert (request_body["title"], request_body["message"]) == ("job: published", "All is well.")


def test_senders_escape_markup(fake_services, make_notify_settings):
    assert (
        send_report(make_notify_settings(*fake_services.urls.values()), MARKUP_TEXT, "@octocat")
        == []
    )
    for chat_text in (
        fake_services.feishu_messages[0],
        fake_services.webhook_messages[0]["message"],
    ):
        assert not any(
            markup in chat_text for markup in ("<at", "<!channel", "@everyone", "](", "<b>")
        )
        assert MARKUP_TEXT in chat_text.replace("\N{ZERO WIDTH SPACE}", "")
    assert (
        MARKUP_TEXT in fake_services.telegram_messages[0]["text"]
        and "parse_mode" not in fake_services.telegram_messages[0]
    )
    issue = fake_services.issues[0]
    assert issue["body"].startswith("```text\n") and issue["body"].count("```") == 2
    assert "@octocat" not in issue["title"]


@pytest.mark.parametrize("service", ["feishu", "telegram", "github", "hook"])
def test_senders_queue_message_and_log_no_token_on_gateway_error(
    fake_services, make_notify_settings, caplog, service
):
    caplog.set_level(logging.DEBUG)
    fake_services.scripted_responses = [
        (502, f"<html>Bad gateway for {fake_services.urls[service]}</html>", {})
    ]
    [last_error] = send_report(make_notify_settings(fake_services.urls[service]), "x")
    assert "502" in last_error
    assert not [secret for secret in fake_servers.SECRETS if secret in caplog.text + last_error]


@given(st.text("ab1 \n📈", max_size=400), st.integers(80, 120))
def test_split_text_respects_limit_and_loses_only_whitespace(full_text, limit):
    parts = text.split_text(full_text, limit, lambda part: len(part.encode()), max_parts=100)
    assert all(len(part.encode()) <= limit for part in parts)
    assert "".join("".join(parts).split()) == "".join(full_text.split())
