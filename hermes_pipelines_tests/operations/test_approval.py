import pytest

from hermes_pipelines.errors import FatalError, InvalidDataError
from hermes_pipelines.operations import approval
from hermes_pipelines.stores.published import Publication
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.helpers import (
    JOB_NAME,
    list_notifications,
    read_record,
    run_step,
)


def run_publishing_job(settings, version, is_new=True):
    publication = Publication(JOB_NAME, 0, version, {"key": f'"{version}"'.encode()})
    output = approval.JobOutput(
        version, "Ready.", [publication], {"out.md": b"#"}, report="The briefing."
    )
    with run_step(settings) as attempt:
        status = approval.deliver_output(settings, JOB_NAME, output, is_new=is_new)
        attempt.finish_run(status, "", version=version, text=output.report)
    return status


def run_self_writing_job(settings, version):
    with run_step(settings) as attempt:
        status = approval.require_approval(settings, JOB_NAME, version, "A graph.") or "published"
        attempt.finish_run(status, "", version=version)
    return status


def test_deliver_output_publishes_at_default_level_l3(settings, redis):
    assert (run_publishing_job(settings, "v1"), redis.get("key")) == ("published", b'"v1"')


def test_deliver_output_waits_for_approval_at_l2(settings, redis):
    run_publishing_job(settings, "v1")
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    assert [run_publishing_job(settings, "v2"), run_publishing_job(settings, "v2")] == [
        "held",
        "held",
    ]
    assert (
        redis.get("key") == b'"v1"'
        and '"v2"' in approval.read_pending_output(settings, JOB_NAME).format_preview()
    )
    approval.approve_output(settings, JOB_NAME)
    assert redis.get("key") == b'"v2"'
    assert [title for _, title in list_notifications(settings)] == ["published", "held", "approved"]
    assert [message["text"] for message in helpers.read_messages(settings)[1:]] == [
        "",
        "The briefing.",
    ]
    with pytest.raises(InvalidDataError, match="no output pending approval"):
        approval.approve_output(settings, JOB_NAME)


def test_approve_output_rejects_outdated_version(settings, redis):
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    for version in ("v1", "v2"):
        run_publishing_job(settings, version)
    with pytest.raises(InvalidDataError, match="is now v2"):
        approval.approve_output(settings, JOB_NAME, "v1")
    assert redis.get("key") is None


def test_deliver_output_discards_pending_output_when_published_one_is_current(settings, redis):
    run_publishing_job(settings, "v1")
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    run_publishing_job(settings, "v2")
    run_publishing_job(settings, "v1", is_new=False)
    assert (read_record(settings).job_status.pending_approval, redis.get("key")) == (None, b'"v1"')


def test_approve_output_rejects_corrupt_output_until_recreated(settings, redis):
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    run_publishing_job(settings, "v1")
    (settings.data_dir / "state" / f"{JOB_NAME}.held").write_text("{")
    with pytest.raises(InvalidDataError, match="corrupt"):
        approval.approve_output(settings, JOB_NAME)
    run_publishing_job(settings, "v1")
    approval.approve_output(settings, JOB_NAME)
    assert redis.get("key") == b'"v1"'


def test_deliver_output_only_reports_at_l1(settings, redis):
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    run_publishing_job(settings, "v1")
    approval.set_autonomy_level(settings, JOB_NAME, "L1")
    assert [run_publishing_job(settings, "v2"), run_self_writing_job(settings, "v2")] == [
        "reported"
    ] * 2
    with pytest.raises(InvalidDataError, match="L1"):
        approval.approve_output(settings, JOB_NAME)
    assert redis.get("key") is None
    assert not helpers.get_state_path(settings).with_name("out.md").exists()
    assert [title for _, title in list_notifications(settings)] == ["held", "reported"]


def test_require_approval_authorizes_one_version(settings, no_redis):
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    assert run_self_writing_job(settings, "v1") == "held"
    approval.approve_output(settings, JOB_NAME)
    assert run_self_writing_job(settings, "v2") == "held"
    approval.approve_output(settings, JOB_NAME)
    helpers.run_failing_job(settings, InvalidDataError("The approval survives a failed run."))
    assert run_self_writing_job(settings, "v2") == "published"
    assert read_record(settings).job_status.pending_approval is None


def test_resume_job_restores_level_from_before_fatal_error(settings, no_redis):
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    for _ in range(2):
        helpers.run_failing_job(settings, FatalError("Broken."))
    assert run_self_writing_job(settings, "v1") == "reported"
    assert approval.resume_job(settings, JOB_NAME) == "L2"
    assert read_record(settings).state.status == "idle"
