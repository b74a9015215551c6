"""Test the bundled questions, their expected rows and the LLM evaluation."""

import json
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from hermes_pipelines.analytics.projections import graph
from hermes_pipelines.cli import main
from hermes_pipelines.client import Client
from hermes_pipelines.errors import AuthenticationError
from hermes_pipelines.ingest.loader import load_files
from hermes_pipelines.query.questions import evaluation
from hermes_pipelines.query.questions.evaluation import matches_expected_rows
from hermes_pipelines.query.text2cypher import bundled
from hermes_pipelines.query.text2cypher.text_matching import normalize_question
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.fake_llm_server import ErrorReply
from hermes_pipelines_tests.query.text2cypher import expected_rows
from hermes_pipelines_tests.query.text2cypher.helpers import configure_llm

QUESTIONS = bundled.load_questions()


@pytest.fixture
def run_evaluation(evaluation_settings, settings, llm_server, monkeypatch):
    """Return a function that evaluates the fake LLM in the package's prebuilt data directory."""
    monkeypatch.setattr(
        evaluation, "create_evaluation_environment", lambda: nullcontext(evaluation_settings)
    )
    return lambda question_limit=None: evaluation.evaluate_model(
        configure_llm(settings, llm_server), None, question_limit, lambda _: None
    )


def test_expected_rows_match_independent_calculation(tmp_path):
    evaluation.write_sample_files(tmp_path)
    expected = evaluation.load_expected_rows()
    assert expected_rows.compute_expected_rows(tmp_path) == expected
    assert expected.keys() == QUESTIONS.keys()
    assert len(expected) >= 40
    assert all(rows and any(rows[0].values()) for rows in expected.values())


def test_bundled_questions_have_unique_phrasings_and_cypher():
    normalized_questions = [
        normalize_question(text)
        for entry in QUESTIONS.values()
        for text in (entry.question, *entry.also)
    ]
    assert len(set(normalized_questions)) == len(normalized_questions)
    assert len({entry.cypher for entry in QUESTIONS.values()}) == len(QUESTIONS)


def test_bundled_questions_need_no_llm(evaluation_client):
    for name, expected in evaluation.load_expected_rows().items():
        entry = QUESTIONS[name]
        for phrasing in (entry.question, *entry.also):
            result = evaluation_client.ask(phrasing.upper().rstrip("?."))
            if entry.sample_only:
                assert "A sample data directory uses no LLM" in result.error
            else:
                assert matches_expected_rows(result.data, expected, entry.ranked), name


@pytest.mark.extended
def test_bundled_questions_run_on_real_filings(settings, shared_data):
    load_files([shared_data / "nport"], settings)
    graph.refresh_graph(settings)
    with Client(settings) as client:
        results = {
            translation.question: client.ask(translation.question)
            for translation in bundled.list_general_translations()
        }
    assert [result.error for result in results.values() if not result.ok] == []
    filings = sorted(
        oracle.read_filings((shared_data / "nport").iterdir()), key=lambda filing: filing.period
    )
    positions = [
        position
        for filing in {filing.fund: filing for filing in filings}.values()
        for position in filing.positions
    ]
    assert results[QUESTIONS["position_count"].question].data == [{"positions": len(positions)}]
    [row] = results[QUESTIONS["total_value"].question].data
    assert row["value_usd"] == pytest.approx(
        sum(position.value for position in positions), abs=0.01
    )


def test_evaluate_model_accepts_bundled_cypher_and_never_leaks_it(run_evaluation, llm_server):
    llm_server.queue_replies("maker", *(entry.cypher for entry in QUESTIONS.values()))
    report = run_evaluation()
    assert [(result.name, result.error) for result in report.results if result.call_count > 1] == []
    assert report.right_count == report.question_count == len(QUESTIONS)
    for entry, request in zip(QUESTIONS.values(), llm_server.requests, strict=True):
        assert entry.cypher not in request.text
        assert request.text.count(entry.question) == 1


def test_evaluate_model_includes_required_ids_in_prompt(run_evaluation, llm_server):
    llm_server.queue_replies("maker", *["CANNOT: no."] * len(QUESTIONS))
    assert run_evaluation().unanswered_count == len(QUESTIONS)
    blocks = [request.text.rpartition("<data>")[2] for request in llm_server.requests]
    data_blocks = dict(zip(QUESTIONS, blocks, strict=True))
    required_ids = {"holder_count": "00000000U1XD76PUUP69", "ticker": "US3743UA1065"}
    required_ids |= {"overlap": "S990000012", "fund_on_a_date": "S990000013"}
    assert [
        name for name, entity_id in required_ids.items() if entity_id not in data_blocks[name]
    ] == []


def test_evaluate_model_raises_on_authentication_error(run_evaluation, llm_server):
    llm_server.queue_replies("maker", ErrorReply(401))
    with pytest.raises(AuthenticationError):
        run_evaluation()


def test_questions_score_compares_rows_and_creates_no_data_directory(llm_server, data_dir):
    equivalent_query = "MATCH (g:Filing) WHERE g.is_current RETURN count(*) AS n"
    deduplicating_query = "MATCH (f:Fund) RETURN DISTINCT f.name AS name"
    llm_server.queue_replies(
        "chosen", "nonsense", equivalent_query, deduplicating_query, "CANNOT: too hard."
    )
    arguments = ["questions", "score", "--model", "openai:chosen", "--first", "3", "--json"]
    invocation = CliRunner(env=llm_server.build_environment("maker")).invoke(
        main, arguments, catch_exceptions=False
    )
    results = json.loads(invocation.stdout)["marks"]
    assert [(result["verdict"], result["calls"], result["tokens"]) for result in results] == [
        ("right", 2, 240),
        ("wrong", 1, 120),
        ("unanswered", 1, 120),
    ]
    assert not data_dir.exists()


EXPECTED_ROWS = [{"fund": "A", "usd": 1.5}, {"fund": "B", "usd": 2.0}]


@pytest.mark.parametrize(
    ("rows", "ranked", "is_match"),
    [
        ([(1.5, "x", "A"), (2, "y", "B")], True, True),
        ([("A", 1.504), ("B", 2.0)], True, True),
        ([("B", 2.0), ("A", 1.5)], False, True),
        ([("B", 2.0), ("A", 1.5)], True, False),
        ([("A", 2.0), ("B", 1.5)], False, False),
        ([("A", 1.52), ("B", 2.0)], False, False),
        ([("A", "1.5"), ("B", "2.0")], False, False),
        ([("A", 1.5), ("A", 1.5)], False, False),
        ([("A", 1.5), ("B", 2.0), ("B", 2.0)], False, False),
        ([("A",), ("B",)], False, False),
        ([], False, False),
    ],
)
def test_matches_expected_rows_compares_values_not_column_names(rows, ranked, is_match):
    assert (
        matches_expected_rows(
            [dict(zip("xyz", row, strict=False)) for row in rows], EXPECTED_ROWS, ranked
        )
        is is_match
    )
