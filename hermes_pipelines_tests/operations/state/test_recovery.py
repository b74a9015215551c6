"""Test recovery from corrupt files, killed runs and concurrent writers."""

import random

import pytest

from hermes_pipelines.errors import FatalError
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.state import recovery
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.helpers import (
    JOB_NAME,
    edit_state,
    get_state_path,
    list_notifications,
    read_record,
    run_successful_job,
)
from hermes_pipelines_tests.servers import wait_until


@pytest.fixture(autouse=True)
def no_editor_delay(monkeypatch):
    monkeypatch.setattr(recovery, "_EDITOR_SAVE_SECS", 0)


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 3],
        lambda content: content[:-20] + b"\0" * 20,
        lambda content: random.Random(1).randbytes(2000),
        lambda content: content.replace(b"idle", b"banana"),
        lambda content: content + b"x" * recovery.MAX_STATE_BYTES,
    ],
    ids=["empty", "cut off", "zeros", "noise", "unknown status", "huge"],
)
def test_corrupt_state_file_is_quarantined_restored_counted_and_alerted(settings, corrupt_content):
    with helpers.run_step(settings) as attempt:
        attempt.save_idempotency_key("batch", "1")
        attempt.finish_run("unchanged", "")
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    get_state_path(settings).write_bytes(
        corrupt_bytes := corrupt_content(get_state_path(settings).read_bytes())
    )

    run_successful_job(settings, "unchanged")
    run_successful_job(settings, "unchanged")

    [quarantine_path] = get_state_path(settings).parent.glob("STATE.md.corrupt-*")
    record = read_record(settings)
    assert quarantine_path.read_bytes() == corrupt_bytes
    assert record.state.has_idempotency_key("batch", "1") and record.state.level == "L2"
    assert (record.state.get_counter("Total runs"), record.job_status.corruption_count) == (3, 1)
    assert list_notifications(settings) == [("alert", "state_write_corrupt #1")]


def test_recovery_preserves_pause_and_new_lesson(settings):
    run_successful_job(settings)
    edit_state(settings, "## Lessons Learned\n", "## Lessons Learned\n- Mine.\n")
    edit_state(settings, "idle", "paused")
    edit_state(settings, "L3", "L9")
    state = read_record(settings).state
    assert (state.status, state.list_lessons()) == ("paused", [(None, "Mine.")])


def test_recovery_preserves_lower_level(settings):
    run_successful_job(settings)
    edit_state(settings, "idle", "on hold")
    edit_state(settings, "L3", "L2")
    assert read_record(settings).state.level == "L2"


def test_recovery_restores_deleted_state_file(settings):
    approval.set_autonomy_level(settings, JOB_NAME, "L1")
    get_state_path(settings).unlink()
    assert read_record(settings).state.level == "L1"


def test_corrupt_job_status_is_counted_and_preserves_level(settings):
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    (settings.data_dir / "state" / f"{JOB_NAME}.json").write_text("[")
    assert (
        read_record(settings).job_status.corruption_count,
        read_record(settings).state.level,
    ) == (1, "L2")


def test_state_file_from_later_release_is_rejected_unmodified(settings):
    run_successful_job(settings, "unchanged")
    edit_state(settings, "**Version**: 1", "**Version**: 2")
    newer_content = get_state_path(settings).read_bytes()
    with pytest.raises(FatalError, match=r"STATE\.md has version 2"):
        read_record(settings)
    for _ in range(2):
        with (
            pytest.raises(helpers.StepFailedError),
            helpers.supervise_step(settings, JOB_NAME, "r"),
        ):
            pytest.fail("the step ran")
    assert get_state_path(settings).read_bytes() == newer_content
    assert list_notifications(settings) == [("alert", "dropped to L1")]


def test_recover_state_marks_killed_run_as_failed(settings):
    child_process = helpers.start_script("with run_step(settings): time.sleep(600)")
    try:
        wait_until(lambda: read_record(settings).state.status == "running")
        run_successful_job(settings)
        assert read_record(settings).state.status == "running"
    finally:
        child_process.kill()
        child_process.wait()
    record = read_record(settings)
    assert (record.state.status, record.job_status.error.kind) == ("failed", "killed")
    assert [line["state"] for line in helpers.read_run_log(settings)] == ["published", "failed"]


def test_job_record_loses_no_concurrent_update(settings):
    code = """
        for n in range(10):
            with run_step(settings) as attempt:
                attempt.save_idempotency_key("run", f"{os.getpid()}-{n}")
                attempt.finish_run("unchanged", "")
    """
    writers = [helpers.start_script(code) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    record = read_record(settings)
    assert (record.state.get_counter("Total runs"), len(record.state.list_idempotency_keys())) == (
        30,
        30,
    )
    assert (
        record.job_status.success_count,
        record.job_status.failure_count,
        len(helpers.read_run_log(settings)),
    ) == (
        30,
        0,
        30,
    )


@pytest.mark.parametrize("write_index", range(4))
def test_job_record_survives_kill_during_any_write(settings, write_index):
    run_successful_job(settings)
    child_process = helpers.start_script(f"""
        from hermes_pipelines.stores import files
        writes, replace = iter(range(99)), files.replace_atomically
        def replace_or_crash(staged_path, path, **options):
            if next(writes) == {write_index}:
                os.kill(os.getpid(), signal.SIGKILL)
            replace(staged_path, path, **options)
        files.replace_atomically = replace_or_crash
        run_successful_job(settings, "unchanged")
    """)
    assert child_process.wait() == -9
    record = read_record(settings)
    assert record.job_status.corruption_count == 0 and record.state.status != "running"
    assert (
        record.state.get_counter("Total runs")
        == record.job_status.success_count + record.job_status.failure_count
    )
