"""Implement the steps of a review run: prepare, up to three Maker/Checker rounds, publish."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes_pipelines import llm
from hermes_pipelines.errors import CheckFailedError, InvalidDataError
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.state.job_record import read_job_record
from hermes_pipelines.operations.state.run_results import describe_delivery
from hermes_pipelines.review import (
    approved_draft,
    checker,
    delivery,
    escalation,
    filler,
    inputs,
    job_loader,
    maker,
    template,
)
from hermes_pipelines.review import state as review_state
from hermes_pipelines.review.job_config import MAX_ROUNDS, ReviewJobConfig
from hermes_pipelines.review.state import BudgetExceededError, ReviewRound, ReviewState
from hermes_pipelines.review.tools.files import JobDirectory
from hermes_pipelines.review.tools.queries import TaskExecutor
from hermes_pipelines.stores import published
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


def prepare_review(
    attempt: StepAttempt, job: ReviewJobConfig, schedule_tick: str | None, *, is_manual: bool
) -> str:
    """Collect the inputs and return their version. Finish the run if no new draft is needed.

    A version that was escalated earlier is retried only if `is_manual`, meaning that a user
    requested this run.
    """
    settings = attempt.settings
    if not job.is_built_in:
        _apply_job_config(attempt, job)
    if attempt.is_forced:
        forced_run_path = review_state.get_forced_run_path(settings, job.name)
        write_atomically(forced_run_path, attempt.run.id.encode())
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        review = inputs.collect_inputs(job, settings, redis, schedule_tick)
        is_sent = attempt.state.has_idempotency_key(delivery.SENT_KEY, review.version)
        if job.aggregate_names and not (review.registry.facts or job.tools.can_add_facts):
            delivery.withdraw_output(attempt, redis, review)
        elif not (review.maker_model or job.is_built_in):
            attempt.finish_run(
                "skipped",
                "No LLM is configured: set HERMES_MAKER_MODEL, or `models` in the job file.",
            )
        elif approved_output := approved_draft.load_approved_draft(settings, review):
            delivery.publish_approved_draft(attempt, redis, review, approved_output)
        elif is_sent and published.read_intact_values(redis, job.name, review.version):
            attempt.finish_run("unchanged", delivery.UNCHANGED_MESSAGE)
        elif (
            attempt.state.has_idempotency_key(escalation.ESCALATED_KEY, review.version)
            and not is_manual
        ):
            raise CheckFailedError(
                "An earlier review of the same facts failed, so no LLM was called. To retry, "
                f"run `hermes-pipelines refresh {job.name}`."
            )
        else:
            review_state.prune_drafts(review_state.ensure_drafts_directory(settings, job.name))
            review_state.save_review_state(
                review_state.ensure_run_directory(settings, job.name, attempt.run.id), review
            )
    return review.version


def run_maker_round(
    attempt: StepAttempt, run_id: str, round_number: int, execute_query: TaskExecutor
) -> ReviewRound:
    """Generate the draft for `round_number`, with the Maker LLM or else the template."""
    with _open_review_state(attempt, run_id) as (review, run_directory):
        del review.rounds[round_number - 1 :]  # This step may be a retry.
        start_time, initial_tokens = time.monotonic(), review.tokens
        if review.maker_model:
            from hermes_pipelines.review.tools.toolbox import MakerToolset

            tools = MakerToolset(review, attempt.settings, execute_query).build_tools()
            lessons = [lesson for _, lesson in attempt.state.list_lessons()]
            endpoint = _require_same_model(
                llm.resolve_endpoint(attempt.settings, "maker", review.job.models.maker),
                review.maker_model,
            )
            review_round = asyncio.run(maker.generate_draft(review, endpoint, tools, lessons))
            attempt.record_maker_call(review.maker_model, time.monotonic() - start_time)
        else:
            review_round = ReviewRound(draft=template.build_template_draft(review.registry))
        review_round.tokens = review.tokens - initial_tokens
        review_round.duration_secs = time.monotonic() - start_time
        review.rounds.append(review_round)
        escalation.write_draft_file(run_directory, review)
    return review_round


def run_checker_round(attempt: StepAttempt, run_id: str) -> tuple[ReviewRound, bool]:
    """Validate and score the latest draft. Return the round and whether it passed.

    A draft that fails validation is not sent to the Checker.
    """
    with _open_review_state(attempt, run_id) as (review, run_directory):
        review_round = review.rounds[-1]
        start_time, initial_tokens = time.monotonic(), review.tokens
        review_round.problems = review_round.problems or review.validate_text(review_round.draft)
        if review.job.filler != "keep":
            review_round.problems += [
                f'"{phrase}" is filler.'
                for phrase in filler.find_filler_phrases(review_round.draft)
            ]
        if review.checker_model and not review_round.problems:
            endpoint = _require_same_model(
                inputs.resolve_checker_endpoint(attempt.settings, review.job), review.checker_model
            )
            verdict = asyncio.run(checker.score_draft(review, endpoint))
            review_round.scores, review_round.feedback = verdict.scores, verdict.feedback
        review_round.tokens += review.tokens - initial_tokens
        review_round.duration_secs += time.monotonic() - start_time
        escalation.write_draft_file(run_directory, review)
        if review.checker_model:
            attempt.record_checker_verdict(review.checker_model, review.has_passed)
        if review.has_passed:
            for name, text in review.notes.items():
                job_directory = job_loader.ensure_job_directory(attempt.settings, review.job)
                JobDirectory(job_directory).write_note(name, text)
            approved_draft.save_approved_draft(attempt.settings, review)
        elif len(review.rounds) == MAX_ROUNDS or not review.maker_model:
            raise escalation.escalate_review(attempt, run_directory, review, "No draft passed.")
    return review_round, review.has_passed


def publish_review(attempt: StepAttempt, run_id: str, schedule_tick: str | None) -> None:
    """Publish the approved draft, unless an output for newer facts is already published."""
    settings = attempt.settings
    review = review_state.load_review_state(
        review_state.ensure_run_directory(settings, attempt.job_name, run_id)
    )
    if not (approved_output := approved_draft.load_approved_draft(settings, review)):
        raise InvalidDataError(
            "The approved draft is missing from the drafts directory. Rerun the whole job."
        )
    attempt.record_processed_items(len(review.registry.facts))
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        latest_version = inputs.collect_inputs(review.job, settings, redis, schedule_tick).version
        if latest_version != review.version and published.read_intact_values(
            redis, attempt.job_name, latest_version
        ):
            attempt.finish_run(
                "superseded",
                describe_delivery(attempt.job_name, "superseded", latest_version),
            )
        else:
            delivery.publish_approved_draft(attempt, redis, review, approved_output)


@contextmanager
def _open_review_state(attempt: StepAttempt, run_id: str) -> Iterator[tuple[ReviewState, Path]]:
    """Yield the run's state and directory, and escalate budget and verdict errors.

    The state is saved on any exit, so that a failed attempt's usage counts against the budget.
    """
    run_directory = review_state.ensure_run_directory(attempt.settings, attempt.job_name, run_id)
    review = review_state.load_review_state(run_directory)
    try:
        yield review, run_directory
    except BudgetExceededError as budget_error:
        cause = f"The run exceeded its budget of {budget_error}."
        raise escalation.escalate_review(attempt, run_directory, review, cause) from None
    except checker.InvalidVerdictError as error:
        cause = (
            f"The Checker returned no valid verdict in {checker.MAX_ATTEMPTS} attempts: {error}."
        )
        raise escalation.escalate_review(attempt, run_directory, review, cause) from None
    finally:
        review_state.save_review_state(run_directory, review)


def _require_same_model(endpoint: llm.LlmEndpoint | None, model: str) -> llm.LlmEndpoint:
    if not endpoint or endpoint.model != model:
        raise InvalidDataError(
            f"The run started with the LLM {model}, but this worker is not configured for it. "
            "Use the same model settings on every worker."
        )
    return endpoint


def _apply_job_config(attempt: StepAttempt, job: ReviewJobConfig) -> None:
    """Apply the job file's notification channels and autonomy level.

    The level is applied only when it changes in the file, so that it does not override a later
    `level` command or demotion.
    """
    attempt.set_channels(job.channels)
    applied_level_path = review_state.ensure_drafts_directory(attempt.settings, job.name) / ".level"
    level_changed = job.level and not (
        applied_level_path.exists() and applied_level_path.read_text() == job.level
    )
    if (
        job.level
        and level_changed
        and not read_job_record(attempt.settings, job.name).job_status.demotion
    ):
        approval.set_autonomy_level(attempt.settings, job.name, job.level)
        write_atomically(applied_level_path, job.level.encode())
