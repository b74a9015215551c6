import errno
import os
from itertools import pairwise

import pytest

from hermes_pipelines.operations.notifier import outbox
from hermes_pipelines.operations.notifier.notifier import JobNotifier, flush_outbox
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.notifier.senders.feishu import FeishuSender
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.helpers import advance_clock, run_step, run_successful_job
from hermes_pipelines_tests.servers import find_free_port

UNAVAILABLE_RESPONSE = (503, "Service Unavailable", {})


def get_feishu_subjects(server):
    return [text.partition("\n")[0] for text in server.feishu_messages]


def test_notifier_logs_and_archives_report_without_channels(settings):
    run_successful_job(settings)
    [path] = (settings.data_dir / "notifications" / "archive").iterdir()
    assert "All is well." in path.read_text() and path.stat().st_mode & 0o777 == 0o600
    log = (settings.data_dir / "logs" / "notifications.log").read_text()
    assert log.endswith(" job: published\n    All is well.\n")


def test_notifier_does_not_fail_job_when_channel_is_unreachable(make_notify_settings):
    settings = make_notify_settings(
        f"http://127.0.0.1:{find_free_port()}/open-apis/bot/v2/hook/token", "oops"
    )
    run_successful_job(settings)
    assert helpers.read_record(settings).job_status.last_run.status == "published"
    assert len(NotificationOutbox(settings).list_pending()) == 1


def test_flush_outbox_retries_in_order_on_pending_channels_only(
    fake_services, make_notify_settings, monkeypatch
):
    settings = make_notify_settings(fake_services.urls["feishu"], fake_services.urls["telegram"])
    fake_services.scripted_responses = [UNAVAILABLE_RESPONSE]
    helpers.run_failing_job(settings, ValueError("boom"))
    run_successful_job(settings, "unchanged")
    assert (
        len(fake_services.telegram_messages),
        len(fake_services.request_times),
        fake_services.feishu_messages,
    ) == (2, 3, [])
    advance_clock(monkeypatch, 16)
    flush_outbox(settings)
    assert get_feishu_subjects(fake_services) == [
        "[ALERT] job: failed (unknown)",
        "[RECOVERY] job: failed (unknown)",
    ]
    assert (len(fake_services.telegram_messages), NotificationOutbox(settings).list_pending()) == (
        2,
        [],
    )


def test_flush_outbox_uses_corrected_url(fake_services, make_notify_settings):
    run_successful_job(make_notify_settings(fake_services.urls["feishu"] + "-wrong"))
    flush_outbox(make_notify_settings(""))  # simulates a shell without the setting
    flush_outbox(make_notify_settings(fake_services.urls["feishu"]))
    assert get_feishu_subjects(fake_services) == ["job: published"]


def test_dispatcher_continues_after_rejected_message(fake_services, make_notify_settings):
    settings = make_notify_settings(fake_services.urls["feishu"])
    fake_services.scripted_responses = [(200, {"code": 19024, "msg": "Key Words Not Found"}, {})]
    run_successful_job(settings, "first")
    run_successful_job(settings, "second")
    assert get_feishu_subjects(fake_services) == ["job: second"]


def test_dispatcher_does_not_resend_delivered_parts(
    fake_services, make_notify_settings, monkeypatch
):
    settings, body = (
        make_notify_settings(fake_services.urls["feishu"]),
        "\n".join(map(str, range(9000))),
    )
    fake_services.scripted_responses = [None, UNAVAILABLE_RESPONSE]
    run_successful_job(settings, text=body)
    advance_clock(monkeypatch, 16)
    flush_outbox(settings)
    assert "".join(fake_services.feishu_messages) == f"job: published\n{body}"


def test_dispatcher_shares_rate_limit_across_jobs(fake_services, make_notify_settings, monkeypatch):
    monkeypatch.setattr(FeishuSender, "min_interval_secs", 0.15)
    for job_name in "abc":
        run_successful_job(make_notify_settings(fake_services.urls["feishu"]), job_name=job_name)
    assert [
        later - earlier >= 0.15 for earlier, later in pairwise(fake_services.request_times)
    ] == [True] * 2


def test_dispatcher_archives_expired_message_after_a_week(
    fake_services, make_notify_settings, monkeypatch
):
    settings = make_notify_settings(fake_services.urls["feishu"])
    fake_services.scripted_responses = [UNAVAILABLE_RESPONSE]
    run_successful_job(settings)
    advance_clock(monkeypatch, 7 * 86400 + 1)
    flush_outbox(settings)
    assert (fake_services.feishu_messages, NotificationOutbox(settings).list_pending()) == ([], [])
    assert "503" in helpers.read_messages(settings)[0]["problem"]


@pytest.mark.parametrize(
    "crash_point",
    [
        "job_record.JobRecord.save_files",
        "JobNotifier.send_pending",
        "NotificationOutbox.archive_message",
    ],
)
def test_idempotency_key_deduplicates_report_at_any_crash_point(
    fake_services, make_notify_settings, crash_point
):
    settings = make_notify_settings(f"reports={fake_services.urls['feishu']}")
    child_process = helpers.start_script(f"""
        from hermes_pipelines.operations.notifier.notifier import JobNotifier, NotificationOutbox
        with run_step(settings) as attempt:
            {crash_point} = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
            attempt.finish_run("published", "The briefing.", idempotency_key="briefing:v1")
    """)
    assert child_process.wait() == -9
    for _ in range(2):
        run_successful_job(settings, idempotency_key="briefing:v1")
    assert len(fake_services.feishu_messages) == 1
    run_successful_job(settings, idempotency_key="briefing:v2")
    assert len(fake_services.feishu_messages) == 2


def test_set_channels_persists_across_runs(fake_services, make_notify_settings):
    settings = make_notify_settings(
        f"desk={fake_services.urls['feishu']}", fake_services.urls["telegram"]
    )
    with run_step(settings) as attempt:
        attempt.set_channels(["Desk"])
        attempt.finish_run("published", "")
    helpers.run_failing_job(settings, ValueError("boom"))
    assert get_feishu_subjects(fake_services) == ["job: published", "[ALERT] job: failed (unknown)"]
    assert len(fake_services.telegram_messages) == 1


def test_dispatcher_queues_report_until_label_is_configured(fake_services, make_notify_settings):
    settings = make_notify_settings(fake_services.urls["telegram"])
    notifier = JobNotifier(settings, "job", ["desk"])
    notifier.post_report("published", "For the desk alone.")
    notifier.send_pending()
    assert "label desk" in NotificationOutbox(settings).list_pending()[0].last_error
    flush_outbox(
        make_notify_settings(fake_services.urls["telegram"], f"desk={fake_services.urls['feishu']}")
    )
    assert (len(fake_services.feishu_messages), fake_services.telegram_messages) == (1, [])


def test_notifier_sends_alert_when_disk_is_full(fake_services, make_notify_settings, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    settings = make_notify_settings(fake_services.urls["feishu"])
    monkeypatch.setattr("tempfile.mkstemp", lambda **_: raise_disk_full())
    for _ in range(2):
        with pytest.raises(helpers.StepFailedError), helpers.supervise_step(settings, "job", "run"):
            pytest.fail("the step ran")
    assert get_feishu_subjects(fake_services) == ["[URGENT] job: dropped to L1"]


def test_outbox_skips_corrupt_message(fake_services, make_notify_settings):
    settings = make_notify_settings(fake_services.urls["feishu"])
    (settings.ensure_directory("notifications", "outbox") / "job.1.json").write_text("{")
    run_successful_job(settings)
    assert get_feishu_subjects(fake_services) == ["job: published"]


def test_prune_archive_retains_400_days(settings, monkeypatch):
    run_successful_job(settings)
    for days, expected_count in ((outbox.ARCHIVE_RETENTION_DAYS - 1, 1), (2, 0)):
        advance_clock(monkeypatch, days * 86400)
        NotificationOutbox(settings).prune_archive()
        assert len(helpers.read_messages(settings)) == expected_count
