"""Publish or withdraw a review job's output, subject to the job's autonomy level.

A run can be repeated after a crash at any point because of the order: save the approved draft,
publish it, send the report with a deduplication key, and only then write the idempotency key.
"""

from html import escape

from msgspec.structs import replace
from redis import Redis

from hermes_pipelines.operations import approval, publishing
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.state.job_record import open_job_record
from hermes_pipelines.review.approved_draft import HTML_FILE_NAME, MARKDOWN_FILE_NAME
from hermes_pipelines.review.state import ReviewState
from hermes_pipelines.stores import published

SENT_KEY, _HELD_KEY = "sent", "held"
UNCHANGED_MESSAGE = "The facts are unchanged, so no LLM was called."
_NO_INPUT_MESSAGE = (
    "None of the job's input aggregates has data. Load some with `hermes-pipelines load PATH`."
)


def publish_approved_draft(
    attempt: StepAttempt, redis: Redis, review: ReviewState, approved_draft: approval.JobOutput
) -> None:
    job_name, version, state = attempt.job_name, review.version, attempt.state
    is_published = published.read_intact_values(redis, job_name, version) is not None
    publications = [
        replace(publication, revision=review.revision)
        for publication in approved_draft.publications
    ]
    output = replace(approved_draft, publications=publications)
    is_reported = any(state.has_idempotency_key(key, version) for key in (SENT_KEY, _HELD_KEY))
    result = publishing.submit_output(
        attempt.settings,
        job_name,
        output,
        is_new=not is_published,
        has_unsent_report=not is_reported,
    )
    if is_published and is_reported:
        attempt.finish_run("unchanged", UNCHANGED_MESSAGE)
    elif result.status == "published":
        directory = attempt.settings.ensure_directory("reports", job_name)
        files = [directory / name for name in output.files if name != MARKDOWN_FILE_NAME]
        attempt.finish_run(
            result.status, result.detail, idempotency_key=version, text=output.report, files=files
        )
    else:
        if result.status == "held" and not state.has_idempotency_key(_HELD_KEY, version):
            attempt.save_idempotency_key(_HELD_KEY, version)  # `approve` sends the report itself
        text = f"{result.detail}\n\n{output.report}"
        attempt.finish_run(result.status, result.detail, version=version, text=text)


def mark_report_sent(attempt: StepAttempt, version: str) -> None:
    """Save the idempotency key. Call it after the supervised step, whose exit sends the report."""
    if not attempt.state.has_idempotency_key(SENT_KEY, version):
        with open_job_record(attempt.settings, attempt.job_name) as record:
            record.state.add_idempotency_key(SENT_KEY, version)


def withdraw_output(attempt: StepAttempt, redis: Redis, review: ReviewState) -> None:
    notice = f"Withdrawn. {_NO_INPUT_MESSAGE}"
    files = {MARKDOWN_FILE_NAME: notice.encode(), HTML_FILE_NAME: escape(notice).encode()}
    result = publishing.withdraw_output(
        attempt.settings,
        redis,
        attempt.job_name,
        [review.job.redis_key],
        review.revision,
        _NO_INPUT_MESSAGE,
        files,
    )
    attempt.finish_run(result.status, result.detail, version=result.version)
