"""Define the configuration of a review job. docs/own-jobs.md documents each field."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from hermes_pipelines.operations.state.document import AutonomyLevel
from hermes_pipelines.review.facts.topics import TOPICS
from hermes_pipelines.review.vocabulary import Language

MAX_ROUNDS = 3
DIMENSION_COUNT = 5
MAX_SCORE = 10
PASS_THRESHOLD = 40

RUBRICS = {
    "briefing": {
        "accuracy": "Every statement agrees with the facts, and none goes beyond them.",
        "evidence": "Each claim rests on a fact, and incomplete data is called so.",
        "coverage": "Every topic that has facts is there, with its largest changes.",
        "clarity": "Plain, short and well ordered.",
        "usefulness": "An analyst learns at once what changed and what to look at.",
    },
    "article": {
        "hook": "The opening gives a reason to read on.",
        "data support": "Each claim rests on a fact, and none goes beyond them.",
        "natural tone": "It reads as a person wrote it, with no filler.",
        "phone readability": "Short paragraphs and clear headings, for a small screen.",
        "engagement": "The reader is left with something to think about or to do.",
    },
}

NonEmptyString = Annotated[str, Meta(min_length=1)]
HostPattern = Annotated[str, Meta(pattern=r"^(\*\.)?[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?$")]


class MakerToolsConfig(Struct, frozen=True, forbid_unknown_fields=True):
    query: bool = False
    files: bool = False
    web: tuple[HostPattern, ...] = ()
    commands: dict[NonEmptyString, Annotated[tuple[str, ...], Meta(min_length=1)]] = {}
    command_timeout_secs: Annotated[float, Meta(gt=0, le=600)] = 30.0
    diagram: bool = False

    @property
    def can_add_facts(self) -> bool:
        return bool(self.query or self.files or self.web or self.commands)


class ReviewModelsConfig(Struct, frozen=True, forbid_unknown_fields=True):
    maker: NonEmptyString | None = None
    checker: NonEmptyString | None = None


class ReviewBudget(Struct, frozen=True, forbid_unknown_fields=True):
    """The limits for one run, summed over all rounds and both LLMs."""

    tokens: Annotated[int, Meta(gt=0)] = 300_000
    tool_calls: Annotated[int, Meta(ge=0)] = 20


class ReviewJobConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    title: NonEmptyString
    prompt: NonEmptyString
    language: Language = "en"
    inputs: tuple[NonEmptyString, ...] = ()
    tools: MakerToolsConfig = MakerToolsConfig()
    rubric: NonEmptyString | dict[NonEmptyString, NonEmptyString] = "briefing"
    models: ReviewModelsConfig = ReviewModelsConfig()
    filler: Literal["keep", "check", "remove"] = "keep"
    budget: ReviewBudget = ReviewBudget()
    schedule: NonEmptyString | None = None
    timezone: NonEmptyString = "UTC"
    level: AutonomyLevel | None = None
    channels: tuple[NonEmptyString, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.rubric, str) and self.rubric not in RUBRICS:
            raise ValueError(f"`rubric` must be {' or '.join(RUBRICS)}, or a mapping of dimensions")
        if len(self.dimensions) != DIMENSION_COUNT:
            raise ValueError(
                f"`rubric` must have {DIMENSION_COUNT} dimensions, not {len(self.dimensions)}"
            )

    @property
    def dimensions(self) -> dict[str, str]:
        return RUBRICS[self.rubric] if isinstance(self.rubric, str) else self.rubric

    @property
    def aggregate_names(self) -> list[str]:
        """The inputs that are aggregate assets. The others are files in the job directory."""
        return [name for name in self.inputs if not Path(name).suffix]

    @property
    def is_built_in(self) -> bool:
        return self.name == MARKET_BRIEFING.name

    @property
    def redis_key(self) -> str:
        return "briefing:latest" if self.is_built_in else f"briefing:{self.name}"


MARKET_BRIEFING = ReviewJobConfig(
    name="market_briefing",
    title="Market briefing",
    prompt="Write a briefing for investment analysts on what the funds in these filings hold. Open "
    "with the few things that matter most. Then give each topic that has facts a section under a "
    "`##` heading: what changed, and its tables. Say so where a quarter is incomplete. Give no "
    "advice, and no cause that the facts do not give.",
    inputs=tuple(TOPICS),
)
