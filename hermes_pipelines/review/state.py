"""Store a run's facts and drafts in the data directory, which all workers share."""

import shutil
from pathlib import Path

import msgspec
from msgspec import Struct, field

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations import versioned_json
from hermes_pipelines.review import verify
from hermes_pipelines.review.facts.registry import FactPeriod, FactRegistry
from hermes_pipelines.review.job_config import PASS_THRESHOLD, ReviewJobConfig
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically

FORMAT_VERSION = 1
_MAX_RETAINED_ENTRIES = 40


class ReviewRound(Struct, kw_only=True):
    draft: str
    """The Maker's text, with citations unexpanded."""
    problems: list[str] = []
    """The validation failures."""
    scores: dict[str, int] | None = None
    feedback: str = ""
    tokens: int = 0
    duration_secs: float = field(name="seconds", default=0)

    @property
    def total_score(self) -> int | None:
        return sum(self.scores.values()) if self.scores else None


class ReviewState(Struct, kw_only=True):
    job: ReviewJobConfig
    version: str
    """The idempotency key: a hash of the facts, the job config and the model names."""
    revision: int
    today: str
    is_sample: bool = field(name="sample")
    maker_model: str | None = field(name="maker")
    checker_model: str | None = field(name="checker")
    registry: FactRegistry = field(name="sheet", default_factory=FactRegistry)
    charts: dict[str, str] = {}
    visited_urls: list[str] = field(name="links", default=[])
    """The URLs that the web tool fetched, which the draft may link to."""
    diagrams: dict[str, bytes] = {}
    notes: dict[str, str] = {}
    """Written only on a pass, so that a failed draft cannot mark a story as covered."""
    rounds: list[ReviewRound] = []
    tokens: int = 0
    tool_calls: int = 0
    format_version: int = FORMAT_VERSION

    @property
    def remaining_tokens(self) -> int:
        return self.job.budget.tokens - self.tokens

    @property
    def has_passed(self) -> bool:
        last_round = self.rounds[-1]
        return not last_round.problems and (
            not self.maker_model or (last_round.total_score or 0) >= PASS_THRESHOLD
        )

    def validate_text(self, text: str) -> list[str]:
        today = None if self.job.is_built_in else FactPeriod.parse(self.today)
        return verify.validate_draft(
            text, self.registry, allowed_urls=self.visited_urls, today=today
        )

    def render_citations(self, text: str) -> str:
        return self.registry.expand_citations(self.registry.normalize_citations(text)).strip()


class BudgetExceededError(Exception):
    """The token or tool-call budget is exhausted. The message gives the limit."""


def ensure_drafts_directory(settings: Settings, job_name: str) -> Path:
    return settings.ensure_directory("reports", job_name, "drafts")


def ensure_run_directory(settings: Settings, job_name: str, run_id: str) -> Path:
    return settings.ensure_directory("reports", job_name, "drafts", run_id)


def get_forced_run_path(settings: Settings, job_name: str) -> Path:
    """Return the file that holds the id of the job's latest forced run."""
    return ensure_drafts_directory(settings, job_name) / ".forced"


def save_review_state(run_directory: Path, review: ReviewState) -> None:
    write_atomically(run_directory / "work.json", msgspec.json.encode(review))


def load_review_state(run_directory: Path) -> ReviewState:
    try:
        return versioned_json.read_versioned_json(
            run_directory / "work.json", ReviewState, FORMAT_VERSION
        )
    except (FileNotFoundError, versioned_json.CorruptFileError):
        raise InvalidDataError(
            f"The review state in {run_directory} is missing or corrupt. Rerun the whole job."
        ) from None


def prune_drafts(drafts_directory: Path) -> None:
    """Delete all but the newest `_MAX_RETAINED_ENTRIES` run directories and approved drafts."""
    for stale_path in sorted(drafts_directory.glob("[!.]*"), key=lambda path: path.stat().st_mtime)[
        :-_MAX_RETAINED_ENTRIES
    ]:
        shutil.rmtree(stale_path) if stale_path.is_dir() else stale_path.unlink()
