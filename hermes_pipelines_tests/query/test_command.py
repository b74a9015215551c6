"""Test `hermes-pipelines query`, and `show` for hot query results."""

import json

import pytest
from click.testing import CliRunner

from hermes_pipelines.cli import main
from hermes_pipelines.cli.query_io import parse_params
from hermes_pipelines.query.hot.publishing import publish_selection
from hermes_pipelines.query.hot.selection import select_hot_queries
from hermes_pipelines_tests.imports import list_imported_modules
from hermes_pipelines_tests.query.helpers import ECHO_QUERY, OLD_TOTAL, RANGE_QUERY, TOTAL_QUERY

HEAVY_MODULES = {
    "pandas",
    "numpy",
    "pyarrow",
    "duckdb",
    "dagster",
    "neo4j",
    "kombu",
    "psutil",
}


@pytest.fixture
def cli(client):
    environment = {"HERMES_DATA_DIR": str(client.settings.data_dir)}
    return lambda *arguments: CliRunner(env=environment).invoke(
        main, arguments, catch_exceptions=False
    )


def test_query_command_prints_json_result_without_service(cli, client):
    output = json.loads(cli("query", TOTAL_QUERY, "--name", "total", "--json").stdout)
    assert (output["ok"], output["data"], output["cached"]) == (True, OLD_TOTAL, False)
    assert client.redis.zscore("stats:hot_queries", "total") == 1


def test_query_command_reports_truncated_table(cli, client):
    client.query(RANGE_QUERY, {"n": 5}, limit=2)
    result = cli("query", RANGE_QUERY, "--param", "n=5", "--limit", "2")
    assert (result.exit_code, result.stdout.split()) == (0, ["n", "-", "1", "2"])
    assert "Result truncated" in result.stderr


def test_query_command_rounds_floats_in_table(cli, client):
    client.query(ECHO_QUERY, {"n": 1234567.1 + 0.2 + 0.1})
    output = cli("query", ECHO_QUERY, "--param", f"n={1234567.1 + 0.2 + 0.1}").stdout
    assert output.split()[-1] == "1,234,567.4"


def test_query_command_strips_terminal_escapes(cli, client):
    client.query(ECHO_QUERY, {"n": "\x1b[2Jx"})
    assert cli("query", ECHO_QUERY, "--param", "n=\x1b[2Jx").stdout.splitlines()[-1] == " [2Jx"


def test_query_command_exits_1_on_error_and_2_on_bad_usage(cli):
    result = cli("query", "session:1", "--source", "redis", "--json")
    assert (result.exit_code, json.loads(result.stdout)["ok"]) == (1, False)
    assert "published keys only" in result.stderr
    assert cli("query").exit_code == cli("query", ECHO_QUERY, "--param", "n").exit_code == 2


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("n=5", 5),
        ('n="5"', "5"),
        ("n=[1, 2.5]", [1, 2.5]),
        ("n=a=b", "a=b"),
        ("n=", ""),
        ("n=0000036405", "0000036405"),
        ("n=2025-03-31", "2025-03-31"),
        ("cusip=594918104", "594918104"),
        ("cusip=46625E100", "46625E100"),
    ],
)
def test_parse_params_infers_value_types(argument, expected):
    assert list(parse_params([argument], parse_json=True).values()) == [expected]


def test_show_command_prints_hot_query_results(cli, client):
    client.query(TOTAL_QUERY, name="total")
    publish_selection(select_hot_queries(client.settings), client.settings)
    assert "pre_agg:result:total" in cli("show", "hot_queries").stdout
    assert cli("show", "total").stdout.split()[-1] == "60.0"
    assert cli("show", "total", "--csv").stdout.split() == ["total", "60.0"]
    assert cli("show", "total", "--json").stdout_bytes.strip() == client.raw("total")[0]


def test_query_command_imports_no_heavy_module_on_cache_hit(client):
    client.query(TOTAL_QUERY)
    imported = list_imported_modules(
        "-m", "hermes_pipelines", "query", TOTAL_QUERY, data_dir=client.settings.data_dir
    )
    assert "redis" in imported
    # Where OpenTelemetry's SDK is installed, redis-py itself brings in psutil.
    assert (imported - list_imported_modules("-c", "import redis")) & HEAVY_MODULES == set()
