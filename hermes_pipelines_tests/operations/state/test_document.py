"""Test that STATE.md tolerates and preserves user edits."""

import json
import re
import shutil

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.operations import approval
from hermes_pipelines.operations.state import job_record, json_export
from hermes_pipelines.operations.state.document import StateDocument
from hermes_pipelines_tests.operations.helpers import (
    JOB_NAME,
    edit_state,
    get_state_path,
    list_notifications,
    read_record,
    run_step,
    run_successful_job,
)

LESSON = "- 2026-07-01: 周一 the feed is late; don't | \x1b[1mpanic"


def add_lesson(settings, lesson=LESSON):
    edit_state(settings, "## Lessons Learned\n", f"## Lessons Learned\n{lesson}\n")


def test_state_document_preserves_real_world_file(settings, shared_data):
    fixture_path = shared_data / "state" / "daily-news-digest.STATE.md"
    shutil.copyfile(fixture_path, get_state_path(settings))
    exported_state = json_export.export_state(read_record(settings).state)
    assert get_state_path(settings).read_bytes() == fixture_path.read_bytes()
    assert exported_state["current_run"]["last_run"] == "2026-06-29T08:30:00+08:00"
    assert exported_state["progress"]["table"]["Articles summarized"] == "8"
    assert [lesson["date"] for lesson in exported_state["lessons_learned"]] == [
        "2026-06-28",
        "2026-06-29",
    ]

    with run_step(settings) as attempt:
        assert attempt.state.has_idempotency_key("article", "uuid-a1b2c3")
        attempt.finish_run("published", "")

    removed_lines = set(fixture_path.read_text().splitlines()) - set(
        get_state_path(settings).read_text().splitlines()
    )
    assert {line.split("**")[1] for line in removed_lines} == {"Last run", "Current batch"}
    schema = json.loads((shared_data / "state" / "state-schema.json").read_text())
    for document in (exported_state, json_export.export_state(read_record(settings).state)):
        jsonschema.validate(document, schema, format_checker=jsonschema.FormatChecker())


def test_state_file_is_written_after_each_step_with_mode_0600(settings):
    with run_step(settings, run_id="r1") as attempt:
        attempt.save_idempotency_key("filing", "0001-26-1")
    text = get_state_path(settings).read_text()
    assert "**Status**: running" in text and "**Current batch**: r1" in text
    assert re.search(r"## Idempotency Keys\n- \d{4}-\d\d-\d\d: filing: 0001-26-1\n", text)
    with run_step(settings, run_id="r1") as attempt:
        attempt.record_processed_items(7)
        attempt.finish_run("published", "Seven rows.")
    text = get_state_path(settings).read_text()
    assert "**Status**: idle" in text and "| Total runs | 1 |" in text
    assert "| Items processed (last run) | 7 |" in text
    assert get_state_path(settings).stat().st_mode & 0o777 == 0o600


def test_state_file_preserves_edits_made_during_run(settings):
    run_successful_job(settings)
    with run_step(settings) as attempt:
        add_lesson(settings)
        get_state_path(settings).write_text(
            get_state_path(settings).read_text() + "\n## Notes\nAsk ops.\n"
        )
        attempt.save_lesson("Ours.")
        attempt.finish_run("published", "")
    text = get_state_path(settings).read_text()
    assert LESSON in text and "## Notes\nAsk ops.\n" in text and "Ours." in text


def test_state_file_preserves_edits_made_under_job_lock(settings):
    run_successful_job(settings)
    with job_record.open_job_record(settings, JOB_NAME) as locked_record:
        add_lesson(settings)
        edit_state(settings, "idle", "paused")
        edit_state(settings, "L3", "L2")
        locked_record.state.add_idempotency_key("kind", "id")
    state = read_record(settings).state
    assert (state.status, state.level, state.has_idempotency_key("kind", "id")) == (
        "paused",
        "L2",
        True,
    )
    assert LESSON in state.to_text()


@pytest.mark.parametrize(
    "line",
    [
        "- **Status**: paused",
        "Status: paused",
        "* status : PAUSED (until Monday)",
        "- **Status:** `Paused`",
        "- **Status**\N{FULLWIDTH COLON}paused",
        "- **Status**: idle\nStatus: paused",
    ],
)
def test_paused_status_stops_job_until_resume(settings, line):
    run_successful_job(settings, "unchanged")
    edit_state(settings, "- **Status**: idle", line)
    paused_content = get_state_path(settings).read_bytes()
    with run_step(settings) as attempt:
        assert attempt.is_paused
    assert (get_state_path(settings).read_bytes(), list_notifications(settings)) == (
        paused_content,
        [],
    )
    approval.resume_job(settings, JOB_NAME)
    run_successful_job(settings)
    assert (read_record(settings).state.status, read_record(settings).job_status.success_count) == (
        "idle",
        2,
    )


def test_paused_status_set_during_run_persists(settings):
    with run_step(settings) as attempt:
        edit_state(settings, "running", "paused")
        attempt.finish_run("published", "")
    assert read_record(settings).state.status == "paused"


@pytest.mark.parametrize(
    "encode_text",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  \n\n").encode(),
        lambda text: text.replace("**", "").replace("\n- ", "\n* ").rstrip().encode(),
        lambda text: re.sub("## .*", lambda heading: heading[0].upper(), text).encode(),
        lambda text: text.replace("\n## ", "\n### ").encode(),
    ],
    ids=["CRLF", "BOM", "UTF-16", "spaced", "plain", "capitals", "deeper headings"],
)
def test_state_document_accepts_editor_encodings_and_formatting(settings, encode_text):
    run_successful_job(settings)
    add_lesson(settings)
    edit_state(settings, "L3", "l2")
    get_state_path(settings).write_bytes(encode_text(get_state_path(settings).read_text()))
    run_successful_job(settings)
    job_state = read_record(settings)
    assert (job_state.job_status.corruption_count, job_state.state.level) == (0, "L2")
    assert job_state.state.get_counter("Successes") == 2
    assert [lesson for _, lesson in job_state.state.list_lessons()] == [LESSON[14:]]


def test_state_document_preserves_crlf(settings):
    run_successful_job(settings)
    get_state_path(settings).write_bytes(
        get_state_path(settings).read_bytes().replace(b"\n", b"\r\n")
    )
    run_successful_job(settings)
    content = get_state_path(settings).read_bytes()
    assert content.count(b"\n") == content.count(b"\r\n")


@given(
    st.lists(
        st.sampled_from(["\n", "\r", "## Current Run", "Status: paused", "|", "\0"]) | st.text()
    )
)
def test_state_document_escapes_job_text(fragments):
    text, state = "".join(fragments), StateDocument.from_template(JOB_NAME)
    state.set_run_field("Last result", text)
    state.add_lesson(text)
    state.add_skipped_item(text)
    state.add_idempotency_key("kind", text)
    reparsed = StateDocument(state.to_text().encode().decode())
    assert (reparsed.find_corruption(), reparsed.status, reparsed.level) == (None, "idle", "L3")
    assert reparsed.has_idempotency_key("kind", text)


def test_idempotency_keys_distinguish_long_ids_with_common_prefix():
    state = StateDocument.from_template(JOB_NAME)
    state.add_idempotency_key("url", "x" * 600 + "1")
    assert state.has_idempotency_key("url", "x" * 600 + "1") and not state.has_idempotency_key(
        "url", "x" * 600 + "2"
    )


def test_state_file_size_is_bounded(settings):
    run_successful_job(settings)
    add_lesson(settings)
    with job_record.open_job_record(settings, JOB_NAME) as locked_record:
        for day in range(3 * 365):
            locked_record.state.add_idempotency_key("batch", f"{day:036}")
            locked_record.state.add_lesson(f"Lesson {day}.")
            locked_record.state.add_skipped_item(f"File {day} is not valid.")
    state = read_record(settings).state
    assert get_state_path(settings).stat().st_size < 20_000
    assert LESSON in state.to_text() and state.has_idempotency_key("batch", f"{3 * 365 - 1:036}")
