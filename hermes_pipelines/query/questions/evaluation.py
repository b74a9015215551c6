"""Evaluate an LLM on the bundled questions by running its Cypher on seeded sample data."""

import asyncio
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any, Literal

import msgspec

from hermes_pipelines.analytics.projections import graph as projection
from hermes_pipelines.errors import CheckFailedError, HermesError
from hermes_pipelines.ingest.loader import load_files
from hermes_pipelines.llm import LlmEndpoint
from hermes_pipelines.query.agent import open_query_agent
from hermes_pipelines.query.contract import get_error_kind
from hermes_pipelines.query.text2cypher import bundled
from hermes_pipelines.query.text2cypher.completion import require_maker_endpoint
from hermes_pipelines.query.text2cypher.generator import CypherGenerator
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.query.text2cypher.reply_parser import TranslationError
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import SAMPLE_MARKER, Settings
from hermes_pipelines.stores import embedded_redis

RowValues = Sequence[Sequence[Any]]

_ROUNDING_TOLERANCE = 0.0051
"""Allows for values rounded to two decimals."""

EVALUATION_SAMPLE = SampleGenerator(
    seed=6, fund_count=14, quarter_count=3, mean_positions=60, last_quarter="2026Q3"
)
"""Includes amendments, two funds with the same name, and a fund that stopped filing."""


class QuestionResult(msgspec.Struct):
    name: str
    question: str
    verdict: Literal["right", "wrong", "unanswered"] = "unanswered"
    cypher: str | None = None
    error: str | None = None
    call_count: int = msgspec.field(name="calls", default=0)
    token_count: int = msgspec.field(name="tokens", default=0)
    duration_secs: float = msgspec.field(name="seconds", default=0)


class EvaluationReport(msgspec.Struct):
    model: str
    question_count: int = msgspec.field(name="asked")
    right_count: int = msgspec.field(name="right")
    wrong_count: int = msgspec.field(name="wrong")
    """Queries that passed every check but returned incorrect rows, which a user would have seen."""
    unanswered_count: int = msgspec.field(name="unanswered")
    results: list[QuestionResult] = msgspec.field(name="marks")

    @property
    def summary(self) -> str:
        first_attempt_count = sum(
            result.verdict == "right" and result.call_count == 1 for result in self.results
        )
        return (
            f"{self.model}: {self.right_count} of {self.question_count} right "
            f"({self.right_count / self.question_count:.0%}), "
            f"{first_attempt_count} of them with no repair. "
            f"{self.wrong_count} wrong, {self.unanswered_count} unanswered. "
            f"{sum(result.call_count for result in self.results)} calls, "
            f"{sum(result.token_count for result in self.results):,} tokens, "
            f"{sum(result.duration_secs for result in self.results):.0f} s."
        )


def load_expected_rows() -> dict[str, list[Row]]:
    content = files(__package__).joinpath("expected.json").read_bytes()
    return msgspec.json.decode(content, type=dict[str, list[Row]])


def write_sample_files(directory: Path) -> list[Path]:
    filings = [
        path
        for name in EVALUATION_SAMPLE.quarter_names
        for path in EVALUATION_SAMPLE.write_xml(directory, name)
    ]
    return filings + EVALUATION_SAMPLE.write_market_files(directory)


@contextmanager
def create_evaluation_environment() -> Iterator[Settings]:
    """Yield settings for a temporary data directory with the sample, a graph and a Redis.

    None of the user's settings apply to it.
    """
    with tempfile.TemporaryDirectory(prefix="hermes-") as directory:
        settings = Settings(data_dir=Path(directory, "data"))
        (settings.ensure_directory() / SAMPLE_MARKER).touch()
        try:
            load_files(write_sample_files(Path(directory, "files")), settings)
            projection.refresh_graph(settings)
            yield settings
        finally:
            embedded_redis.stop_server(settings.ensure_directory("redis"))


def evaluate_model(
    settings: Settings,
    model: str | None,
    question_limit: int | None,
    on_result: Callable[[QuestionResult], None],
) -> EvaluationReport:
    """Evaluate `model` on the first `question_limit` questions, or on all if that is None.

    An unreachable LLM raises an error, because the score would otherwise measure the network.
    """
    endpoint = require_maker_endpoint(settings, model)
    names = list(bundled.load_questions())[:question_limit]
    with create_evaluation_environment() as evaluation_settings:
        results = asyncio.run(_evaluate_questions(evaluation_settings, endpoint, names, on_result))
    verdicts: list[str] = [result.verdict for result in results]
    right_count, wrong_count, unanswered_count = map(
        verdicts.count, ("right", "wrong", "unanswered")
    )
    return EvaluationReport(
        endpoint.model, len(results), right_count, wrong_count, unanswered_count, results
    )


async def _evaluate_questions(
    evaluation_settings: Settings,
    endpoint: LlmEndpoint,
    names: list[str],
    on_result: Callable[[QuestionResult], None],
) -> list[QuestionResult]:
    results, expected = [], load_expected_rows()
    async with open_query_agent(evaluation_settings) as agent:
        graph = AgentGraphReader(agent)
        for name in names:
            results.append(await _evaluate_question(graph, endpoint, name, expected[name]))
            on_result(results[-1])
    return results


async def _evaluate_question(
    graph: AgentGraphReader, endpoint: LlmEndpoint, name: str, expected: list[Row]
) -> QuestionResult:
    question = bundled.load_questions()[name]
    if not matches_expected_rows(
        await graph.fetch_rows(question.cypher), expected, question.ranked
    ):
        raise CheckFailedError(
            f"The bundled Cypher for {name} does not return its expected rows on this "
            "installation, so the evaluation would be invalid. Please report this as a bug."
        )
    result, generator = QuestionResult(name, question.question), CypherGenerator(graph, endpoint)
    started_at = time.perf_counter()
    try:
        translation = await generator.generate_translation(
            question.question, bundled.list_examples(excluded_name=name), False
        )
        is_correct = matches_expected_rows(
            await graph.fetch_rows(translation.cypher), expected, question.ranked
        )
        result.cypher, result.verdict = translation.cypher, "right" if is_correct else "wrong"
    except HermesError as error:
        if not (isinstance(error, TranslationError) or get_error_kind(error) == "timeout"):
            raise
        result.error = str(error)
    result.call_count, result.token_count = generator.call_count, generator.token_count
    result.duration_secs = round(time.perf_counter() - started_at, 3)
    return result


def matches_expected_rows(rows: Sequence[Row], expected: Sequence[Row], ranked: bool) -> bool:
    """Return whether `rows` contains every column of `expected`, row for row.

    Column names, column order and extra columns are ignored. Row order matters only if `ranked`.
    """
    if len(rows) != len(expected) or not rows:
        return len(rows) == len(expected)
    candidates = [
        [
            name
            for name in rows[0]
            if _has_same_rows(
                _select_columns(rows, [name]), _select_columns(expected, [expected_column]), ranked
            )
        ]
        for expected_column in expected[0]
    ]
    return any(
        len(set(names)) == len(names)
        and _has_same_rows(
            _select_columns(rows, names), _select_columns(expected, list(expected[0])), ranked
        )
        for names in product(*candidates)
    )


def _select_columns(rows: Sequence[Row], names: Sequence[str]) -> RowValues:
    return [[row[name] for name in names] for row in rows]


def _has_same_rows(actual: RowValues, expected: RowValues, ranked: bool) -> bool:
    unmatched_rows = list(actual)
    for row in expected:
        indices = range(1 if ranked else len(unmatched_rows))
        match_index = next(
            (i for i in indices if all(map(_is_equal_value, unmatched_rows[i], row))), None
        )
        if match_index is None:
            return False
        del unmatched_rows[match_index]
    return True


def _is_equal_value(actual: Any, expected: Any) -> bool:
    if {type(actual), type(expected)} <= {int, float}:
        return math.isclose(actual, expected, rel_tol=1e-12, abs_tol=_ROUNDING_TOLERANCE)
    return type(actual) is type(expected) and bool(actual == expected)
