"""Render and store an approved draft, so that republishing it needs no LLM call."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from hermes_pipelines.operations import versioned_json
from hermes_pipelines.operations.approval import FORMAT_VERSION, JobOutput
from hermes_pipelines.review import template, verify
from hermes_pipelines.review.facts.registry import CitableFact, escape_markdown
from hermes_pipelines.review.job_config import DIMENSION_COUNT, MAX_SCORE
from hermes_pipelines.review.state import ReviewState, ensure_drafts_directory
from hermes_pipelines.schemas import Payload
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.published import Publication

SCHEMA_VERSION = 1
MARKDOWN_FILE_NAME, HTML_FILE_NAME = "briefing.md", "briefing.html"
_SAMPLE_DATA_NOTICES = {
    "en": "> **Sample data.** These figures are generated, not real.",
    "zh": "> **示例数据。** 以下数字为生成数据 (非真实数据)。",
}


def build_output(review: ReviewState) -> JobOutput:
    """Build the Redis payload, Markdown file and HTML page from the latest draft."""
    from hermes_pipelines.review.html_page import render_html_page

    job, last_round, now = review.job, review.rounds[-1], datetime.now(UTC)
    draft = re.sub(r"\A# .*\n", "", last_round.draft)
    heading = "\n\n".join(
        [
            f"# {escape_markdown(job.title)}",
            *[_SAMPLE_DATA_NOTICES[job.language]] * review.is_sample,
        ]
    )
    footer = f"{escape_markdown(_format_attribution(review), 500)} {now:%Y-%m-%d %H:%M} UTC."
    markdown = f"{heading}\n\n{review.render_citations(draft)}\n\n---\n\n{footer}\n"
    facts = verify.find_supporting_facts(draft, review.registry)
    extras = {
        "markdown": markdown,
        "written_by": review.maker_model or template.AUTHOR_NAME,
        "checked_by": review.checker_model or "code",
        "scores": last_round.scores,
        "total": last_round.total_score,
        "tokens": review.tokens,
        "tool_calls": review.tool_calls,
        "rounds": [
            {
                "total": review_round.total_score,
                "problems": len(review_round.problems),
                "tokens": review_round.tokens,
                "seconds": review_round.duration_secs,
            }
            for review_round in review.rounds
        ],
    }
    rows = [_build_fact_row(fact) for fact in facts]
    payload = Payload(job.name, SCHEMA_VERSION, now, review.version, review.is_sample, rows, extras)
    values = {job.redis_key: msgspec.json.encode(payload.to_document())}
    publication = Publication(job.name, review.revision, review.version, values)
    files = {
        MARKDOWN_FILE_NAME: markdown.encode(),
        HTML_FILE_NAME: render_html_page(review, heading, draft, footer).encode(),
    }
    return JobOutput(
        review.version,
        _format_attribution(review),
        [publication],
        files | review.diagrams,
        report=markdown,
    )


def save_approved_draft(settings: Settings, review: ReviewState) -> None:
    """Save the draft unless this version has one: the first run to pass on the same facts wins."""
    if not load_approved_draft(settings, review):
        write_atomically(
            _get_approved_draft_path(settings, review), msgspec.json.encode(build_output(review))
        )


def load_approved_draft(settings: Settings, review: ReviewState) -> JobOutput | None:
    with suppress(FileNotFoundError, versioned_json.CorruptFileError):
        return versioned_json.read_versioned_json(
            _get_approved_draft_path(settings, review), JobOutput, FORMAT_VERSION
        )
    return None


def _get_approved_draft_path(settings: Settings, review: ReviewState) -> Path:
    return ensure_drafts_directory(settings, review.job.name) / f"passed-{review.version}.json"


def _format_attribution(review: ReviewState) -> str:
    if not review.maker_model:
        return "Written by a template, since no model is set. Code checked every figure."
    maker, checker, round_count = review.maker_model, review.checker_model, len(review.rounds)
    score = f"{review.rounds[-1].total_score}/{DIMENSION_COUNT * MAX_SCORE}"
    if review.job.language == "zh":
        return f"由 {maker} 撰写。数字均经代码核对。{checker} 在第 {round_count} 轮评分 {score}。"
    checks = f"Code checked every figure, and {checker} scored it {score} in round {round_count}."
    return f"Written by {maker}. {checks}"


def _build_fact_row(fact: CitableFact) -> dict[str, Any]:
    fields = ("id", "source", "kind", "text", "measure", "value", "unit")
    return {name: getattr(fact, name) for name in fields}
