"""Escalate a review that cannot pass to the operator, with its drafts and scores."""

from collections import Counter
from pathlib import Path

from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.error_classification import EscalationError
from hermes_pipelines.review.job_config import DIMENSION_COUNT, MAX_SCORE, PASS_THRESHOLD
from hermes_pipelines.review.state import ReviewRound, ReviewState
from hermes_pipelines.stores.files import write_atomically

ESCALATED_KEY = "gave up"


def write_draft_file(run_directory: Path, review: ReviewState) -> None:
    """Write the latest draft and its results to `round-N.md`, labelled as unpublished."""
    last_round = review.rounds[-1]
    scores = [f"{name}: {score}" for name, score in (last_round.scores or {}).items()]
    notes = "".join(
        f"- {note}\n" for note in (*last_round.problems, *scores, last_round.feedback) if note
    )
    text = f"**A draft, not published. Its figures may be wrong.**\n\n{notes}\n---\n\n"
    path = run_directory / f"round-{len(review.rounds)}.md"
    write_atomically(path, f"{text}{review.render_citations(last_round.draft)}\n".encode())


def escalate_review(
    attempt: StepAttempt, run_directory: Path, review: ReviewState, cause: str
) -> EscalationError:
    """Record a lesson and the escalated version in STATE.md, and return the error to raise."""
    round_results = [
        f"Round {round_number}: {format_round_result(review_round)}."
        for round_number, review_round in enumerate(review.rounds, 1)
    ]
    attempt.save_lesson(f"{cause} {_build_lesson(review)}")
    attempt.save_idempotency_key(ESCALATED_KEY, review.version)
    advice = f"The last published output is retained. The drafts are in {run_directory}."
    return EscalationError(
        " ".join([cause, *round_results, advice]), sorted(run_directory.glob("round-*.md"))
    )


def format_round_result(review_round: ReviewRound) -> str:
    if review_round.problems:
        return f"rejected by validation ({review_round.problems[0].rstrip('.')})"
    if not review_round.scores:
        return "passed validation, not scored"
    scores = ", ".join(f"{name} {score}" for name, score in review_round.scores.items())
    return (
        f"{review_round.total_score}/{DIMENSION_COUNT * MAX_SCORE}, pass threshold "
        f"{PASS_THRESHOLD} ({scores})"
    )


def _build_lesson(review: ReviewState) -> str:
    """Build a lesson for later prompts. It omits LLM feedback, which may echo untrusted text."""
    lessons, totals = [], Counter[str]()
    if any(review_round.problems for review_round in review.rounds):
        lessons.append("Cite each fact, type no number, and name only what the sentence cites.")
    for review_round in review.rounds:
        totals.update(review_round.scores)
    if totals:
        weakest_dimension = min(totals, key=totals.__getitem__)
        description = review.job.dimensions[weakest_dimension]
        lessons.append(f"The weakest dimension was {weakest_dimension}: {description}")
    return " ".join(lessons)
