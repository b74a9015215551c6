"""Test the commands `ask`, `questions` and `query --source`."""

import json

import pytest
from click.testing import CliRunner

from hermes_pipelines.cli import main
from hermes_pipelines_tests.imports import list_imported_modules
from hermes_pipelines_tests.query.text2cypher.helpers import QUESTION, TOTAL_VALUE_QUERY


@pytest.fixture
def run_cli(llm_client, llm_server):
    environment = {
        "HERMES_DATA_DIR": str(llm_client.settings.data_dir),
        **llm_server.build_environment("maker"),
    }
    return lambda *arguments: CliRunner(env=environment).invoke(
        main, arguments, catch_exceptions=False
    )


def test_ask_prints_author_and_cypher_above_table(run_cli, llm_client, llm_server):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY)
    llm_client.ask(QUESTION)
    for result in (
        run_cli("ask", *QUESTION.split()),
        run_cli("query", "--source", "text2cypher", QUESTION),
    ):
        heading, table = result.stdout.split(TOTAL_VALUE_QUERY)
        assert "the model openai:maker" in heading
        assert table.split() == ["total", "-----", "60.0"]
    assert json.loads(run_cli("ask", QUESTION, "--json").stdout)["cypher"] == TOTAL_VALUE_QUERY


def test_questions_forget_deletes_by_listed_id(run_cli, llm_client, llm_server):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY)
    llm_client.ask(QUESTION)
    [entry] = json.loads(run_cli("questions", "list", "--json").stdout)
    assert f"{entry['id']}  {QUESTION}" in run_cli("questions", "list").stdout
    assert QUESTION in run_cli("questions", "forget", entry["id"]).stdout
    repeated = run_cli("questions", "forget", entry["id"])
    assert (repeated.exit_code, "No such question" in repeated.stderr) == (1, True)


def test_questions_commands_override_but_never_delete_bundled_question(run_cli, llm_client):
    question = "How many funds are there?"
    assert question in run_cli("questions", "list", "--bundled").stdout.splitlines()
    assert "is bundled" in run_cli("questions", "forget", question).stderr
    rejected = run_cli("questions", "remember", question, "MATCH (f:Fund) DELETE f")
    assert (rejected.exit_code, llm_client.ask(question).written_by) == (1, "bundled")
    run_cli("questions", "remember", question, TOTAL_VALUE_QUERY)
    assert llm_client.ask(question).cypher == TOTAL_VALUE_QUERY
    run_cli("questions", "forget", question)
    assert llm_client.ask(question).data == [{"funds": 1}]


def test_query_strips_terminal_escapes_from_llm_text(run_cli, llm_server):
    llm_server.queue_replies("maker", "One.\n\x1b[2JTwo.")
    output = run_cli("query", "--source", "llm", "Count.").stdout
    assert output.startswith("One.\n")
    assert "\x1b" not in output


def test_ask_imports_no_llm_library_for_saved_question(llm_client, llm_server):
    llm_server.queue_replies("maker", TOTAL_VALUE_QUERY)
    llm_client.ask(QUESTION)
    imported_modules = list_imported_modules(
        "-m", "hermes_pipelines", "ask", QUESTION, data_dir=llm_client.settings.data_dir
    )
    assert "redis" in imported_modules
    assert not imported_modules & {
        "pydantic_ai",
        "openai",
        "pandas",
        "duckdb",
        "dagster",
    }
