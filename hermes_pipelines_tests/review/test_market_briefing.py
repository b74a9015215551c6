"""Test the review graph end to end against the fake LLM server."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_pipelines.client import Client
from hermes_pipelines.defs import tags
from hermes_pipelines.defs.assets import review
from hermes_pipelines.defs.namespace import AssetNamespace
from hermes_pipelines.ingest import loader
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.state.job_record import read_job_record
from hermes_pipelines_tests.fake_llm_server import ErrorReply, NoReply, TextReply
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.review.review_harness import BRIEFING, make_verdict_json

DRAFT = "Shares are dear: {F1}."
RENDERED_DRAFT = (
    "Shares are dear: the P/E of companies worldwide was 21.75 in the file companies.csv."
)
SCHEDULED_RUN_TAGS = {tags.UNATTENDED: "true"}


def test_briefing_uses_template_without_llm_and_is_withdrawn_after_last_unload(
    harness, pipeline, settings
):
    assert harness.run_job()["status"] == "no input"
    assert harness.read_published() is None

    filings = [
        pipeline.load_filing(build_holding(2e6), on="2025-03-31"),
        pipeline.load_filing(build_holding(3e6), on="2025-06-30"),
    ]
    pipeline.refresh_aggregate("asset_holdings_trend")
    metadata = harness.run_job()
    with Client(settings) as client:
        extras = client.aggregate(BRIEFING).extras
    assert (metadata["status"], extras["written_by"], extras["scores"]) == (
        "published",
        "template",
        None,
    )
    assert "total" not in metadata
    assert "all holdings rose 50.0% in 2025Q2 from 2025Q1" in extras["markdown"]
    assert "no model is set" in extras["markdown"]
    assert harness.get_report_path("briefing.md").read_text() == extras["markdown"]
    page = harness.get_report_path("briefing.html").read_text()
    assert "<svg" in page
    assert not re.search(r"<script|<link|src=|href=", page)

    for filing in filings:
        loader.unload_sources(filing.name, settings)
    pipeline.refresh_aggregate("asset_holdings_trend")
    assert harness.run_job()["status"] == "no input"
    assert harness.read_published() is None
    assert "50.0%" not in harness.get_report_path("briefing.html").read_text()


@pytest.mark.parametrize("failed_rounds", [0, 1, 2])
def test_briefing_passes_at_40_in_any_round_and_is_revised_at_39(
    harness, llm_server, failed_rounds
):
    harness.seed_aggregates()
    llm_server.queue_replies(
        "maker", *[TextReply(DRAFT, reasoning="Private thoughts.")] * (failed_rounds + 1)
    )
    failing_verdict = make_verdict_json(
        8, 8, 8, 8, 7, feedback="Lead with Japan.", total=50, passed=True
    )
    llm_server.queue_replies("checker", *[failing_verdict] * failed_rounds, make_verdict_json(8))
    metadata = harness.run_job()

    assert (metadata["rounds"], metadata["total"]) == (failed_rounds + 1, 40)
    assert metadata["tokens"] == 240 * (failed_rounds + 1)
    assert RENDERED_DRAFT in harness.read_published()["markdown"]
    assert [row["value"] for row in harness.read_published()["rows"]] == [21.75]
    assert [
        RENDERED_DRAFT in report["text"] for report in harness.list_notifications("report")
    ] == [True]
    assert ("Lead with Japan." in llm_server.get_requests("maker")[-1].text) == bool(failed_rounds)
    checker_request = llm_server.get_requests("checker")[-1]
    assert RENDERED_DRAFT in checker_request.text
    assert not re.search("Private thoughts|Lead with Japan", checker_request.text)
    assert checker_request.tools == llm_server.get_requests("maker")[0].tools == []


def test_briefing_restores_deleted_key_without_llm_call_if_facts_unchanged(harness, llm_server):
    harness.seed_aggregates()
    llm_server.queue_replies("maker", DRAFT)
    llm_server.queue_replies("checker", make_verdict_json(9))
    harness.run_job()
    first_payload = harness.read_published()
    assert harness.run_job()["status"] == "unchanged"
    assert harness.list_step_names() == ["prepare", "publish"]
    harness.redis.delete("briefing:latest")
    harness.run_job()
    assert harness.read_published() == first_payload
    assert (len(llm_server.requests), len(harness.list_notifications("report"))) == (2, 1)


def test_checker_is_not_called_for_invalid_or_truncated_draft(harness, llm_server):
    harness.seed_aggregates()
    llm_server.queue_replies(
        "maker",
        RENDERED_DRAFT.replace("21.75", "27.15"),
        TextReply(DRAFT, finish_reason="length"),
        DRAFT,
    )
    llm_server.queue_replies("checker", make_verdict_json(10))
    assert harness.run_job()["rounds"] == 3
    assert '"27.15" is a typed number' in llm_server.get_requests("maker")[1].text
    assert len(llm_server.get_requests("checker")) == 1


def test_briefing_escalates_after_three_failures_and_retains_last_output(harness, llm_server):
    harness.seed_aggregates()
    llm_server.queue_replies("maker", *[DRAFT] * 5)
    llm_server.queue_replies(
        "checker",
        make_verdict_json(9),
        *[make_verdict_json(7, 7, 2, 7, 7)] * 3,
        make_verdict_json(9),
    )
    harness.run_job()
    last_payload = harness.read_published()
    harness.seed_aggregates(pe=22.5)

    assert "Round 3: 30/50" in harness.run_job(**SCHEDULED_RUN_TAGS)["detail"]
    assert harness.read_published() == last_payload
    [alert] = [message for message in harness.list_notifications("alert") if message["attachments"]]
    assert ["22.50" in attachment["text"] for attachment in alert["attachments"]] == [True] * 3

    assert harness.run_job(**SCHEDULED_RUN_TAGS)["status"] == "failed"
    assert len(llm_server.requests) == 8
    assert harness.run_job()["status"] == "published"  # A manual run retries.
    assert "The weakest dimension was coverage" in llm_server.get_requests("maker")[-1].text


def test_checker_retries_malformed_verdict_and_never_passes_it(harness, llm_server):
    harness.seed_aggregates()
    llm_server.queue_replies("maker", DRAFT, DRAFT)
    truncated_response = TextReply(make_verdict_json(10)[:-9], finish_reason="length")
    llm_server.queue_replies(
        "checker",
        truncated_response,
        "PASS!",
        make_verdict_json(50),
        truncated_response,
        f"```json\n{make_verdict_json(9)}\n```",
    )
    assert "no valid verdict" in harness.run_job()["detail"]
    assert harness.read_published() is None
    assert harness.run_job()["total"] == 45


def test_maker_does_not_retry_authentication_error(harness, llm_server, settings):
    harness.seed_aggregates()
    llm_server.queue_replies("maker", ErrorReply(401), DRAFT)
    assert "HERMES_MAKER_API_KEY" in harness.run_job()["detail"]
    assert len(llm_server.requests) == 1
    assert read_job_record(settings, BRIEFING).job_status.error.kind == "authentication"


@pytest.mark.parametrize("transient_error", [ErrorReply(429), NoReply()], ids=["429", "timeout"])
def test_maker_retries_transient_error_with_same_feedback(
    harness, llm_server, transient_error, monkeypatch
):
    monkeypatch.setenv("HERMES_MODEL_TIMEOUT_SECS", "2")
    harness.seed_aggregates()
    llm_server.queue_replies("maker", DRAFT, transient_error, DRAFT)
    llm_server.queue_replies(
        "checker", make_verdict_json(5, feedback="Shorter."), make_verdict_json(9)
    )
    assert harness.run_job()["rounds"] == 2
    assert harness.list_step_names("STEP_UP_FOR_RETRY") == ["maker_2"]
    assert "Shorter." in llm_server.get_requests("maker")[-1].text


KILL_SCRIPT = """
import os, signal
from hermes_pipelines.review import delivery
from hermes_pipelines_tests.review.review_harness import ReviewHarness

delivery.{} = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
ReviewHarness.run_job(ReviewHarness)
"""


@pytest.mark.parametrize(
    "kill_point",
    [
        pytest.param("publish_approved_draft", marks=pytest.mark.extended),
        "StepAttempt.finish_run",
        pytest.param("mark_report_sent", marks=pytest.mark.extended),
    ],
    ids=["before publishing", "before the report", "before the key"],
)
def test_briefing_killed_after_passing_is_completed_by_next_run(harness, llm_server, kill_point):
    harness.seed_aggregates()
    llm_server.queue_replies("maker", DRAFT)
    llm_server.queue_replies("checker", make_verdict_json(9))
    process = subprocess.run(
        [sys.executable, "-c", KILL_SCRIPT.format(kill_point)],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
    )
    assert process.returncode == -signal.SIGKILL
    harness.run_job()
    assert RENDERED_DRAFT in harness.read_published()["markdown"]
    assert (len(llm_server.requests), len(harness.list_notifications("report"))) == (2, 1)
    assert (
        f"sent: {harness.read_published()['data_version']}"
        in harness.get_report_path("STATE.md").read_text()
    )


def test_briefing_at_l2_awaits_approval_and_is_not_resent(harness, settings):
    harness.seed_aggregates()
    approval.set_autonomy_level(settings, BRIEFING, "L2")
    assert [harness.run_job()["status"] for _ in range(2)] == ["held", "held"]
    assert harness.read_published() is None
    approval.approve_output(settings, BRIEFING)
    assert harness.run_job()["status"] == "unchanged"
    assert "21.75" in harness.read_published()["markdown"]
    assert (
        len(harness.list_notifications("report")) == 2
    )  # The approval request, then the briefing.


def test_briefing_from_slow_run_does_not_replace_newer_one(harness, llm_server):
    def publish_newer_briefing(_):
        harness.seed_aggregates(pe=22.5)
        harness.run_job()
        return DRAFT

    harness.seed_aggregates()
    llm_server.queue_replies("maker", publish_newer_briefing, DRAFT)
    llm_server.queue_replies("checker", make_verdict_json(9), make_verdict_json(9))
    assert harness.run_job()["status"] == "superseded"
    assert "22.50" in harness.read_published()["markdown"]


def test_briefing_stops_when_paused_mid_run(harness, llm_server):
    def pause_job(_):
        state_path = harness.get_report_path("STATE.md")
        state_path.write_text(state_path.read_text().replace("running", "paused"))
        return DRAFT

    harness.seed_aggregates()
    llm_server.queue_replies("maker", pause_job)
    assert harness.run_job()["status"] == "paused"
    assert (harness.read_published(), llm_server.get_requests("checker")) == (None, [])


def test_review_ops_have_dedicated_queues_and_retry_policy():
    ops = list(review.build_briefing_asset(AssetNamespace()).node_def.iterate_op_defs())
    queues = sorted(op.tags.get("dagster-celery/queue", "") for op in ops)
    assert queues == ["", "", *["checker"] * 3, *["maker"] * 3]
    assert all(op.retry_policy for op in ops)
