import csv
import io
import json

import pytest

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.settings import Settings, load_settings
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.imports import list_imported_modules
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.servers import REDIS_PASSWORD, find_free_port


def test_cli_loads_refreshes_shows_and_unloads(cli, pipeline, redis):
    path = pipeline.write_filing(build_holding(1_234_567_890))
    assert cli("load", path).exit_code == 0
    assert path.name in cli("files").stdout
    assert "published" in cli("refresh", "notional_aggregation").stdout
    assert redis.keys("pre_agg:*") == [b"pre_agg:notional_aggregation"]

    assert "$1.2B" in cli("show", "notional_aggregation").stdout
    json_output = cli("show", "notional_aggregation", "--json").stdout_bytes
    assert json_output.strip() == redis.get("pre_agg:notional_aggregation")

    assert cli("unload", path.name).exit_code == 0
    assert "no input" in cli("refresh", "notional_aggregation").stdout
    result = cli("show", "notional_aggregation")
    assert (result.exit_code, "Nothing is published" in result.stderr) == (1, True)


def test_show_csv_is_exact_and_escapes_formulas(cli, pipeline):
    pipeline.load_filing(build_holding(-12.34, "DBT", issuerCat="MUN", name="=1+1"))
    pipeline.refresh_aggregate("municipal_debt_summary")
    result = cli("show", "municipal_debt_summary", "--csv", "--table", "top_issuers")
    [row] = csv.DictReader(io.StringIO(result.stdout))
    assert (row["issuer"], row["market_value_usd"]) == ("'=1+1", "-12.34")


def test_load_exits_1_on_rejected_file_and_loads_others(cli, pipeline):
    result = cli("load", pipeline.write_filing(build_holding(1)), "nowhere.xml")
    assert (result.exit_code, result.stderr) == (1, "refused: nowhere.xml: there is no such file\n")
    assert pipeline.get_column("positions") == [1]


@pytest.mark.parametrize(
    "arguments",
    [
        ("show", "nothing"),
        ("refresh", "nothing"),
        ("show", "asset_holdings_trend", "--json", "--csv"),
    ],
)
def test_usage_error_exits_2(cli, arguments):
    assert cli(*arguments).exit_code == 2


@pytest.mark.parametrize("command", ["show", "refresh"])
def test_redis_outage_prints_one_error_line(cli, pipeline, monkeypatch, command):
    pipeline.load_filing(build_holding(1))
    monkeypatch.setenv("REDIS_URL", f"redis://:{REDIS_PASSWORD}@127.0.0.1:{find_free_port()}")
    result = cli(command, "notional_aggregation")
    [line] = result.stderr.splitlines()
    assert (result.exit_code, "cannot be reached" in line) == (1, True)
    assert REDIS_PASSWORD not in result.output


def test_down_stops_embedded_redis(cli, redis):
    redis.ping()
    assert "Stopped" in cli("down").stdout
    assert "Nothing was running" in cli("down").stdout


def test_help_imports_no_heavy_modules():
    module_names = list_imported_modules("-m", "hermes_pipelines", "--help")
    assert "click" in module_names
    assert not {"dagster", "pandas", "pyarrow", "duckdb", "redis", "numpy"} & module_names


def test_demo_uses_only_its_own_directory_and_stores(cli, data_dir, redis_url, monkeypatch):
    monkeypatch.setenv("REDIS_URL", redis_url)
    configured_redis = connect_redis(load_settings())
    result = cli("demo", "--no-ui")
    assert result.exit_code == 0, result.output
    assert result.stdout.count("[SAMPLE DATA]") == len(discover_aggregates())
    assert configured_redis.keys() == []
    assert [path.name for path in data_dir.iterdir()] == ["demo"]
    demo_redis = connect_redis(Settings(data_dir=data_dir / "demo"))
    assert json.loads(demo_redis.get("pre_agg:notional_aggregation"))["sample"] is True


def test_load_error_includes_directory_when_file_names_collide(cli, pipeline):
    for directory_name in ("sound", "cut"):
        (pipeline.directory / directory_name).mkdir()
    pipeline.write_filing(build_holding(1)).rename(pipeline.directory / "sound" / "primary_doc.xml")
    (truncated_path := pipeline.directory / "cut" / "primary_doc.xml").write_text(
        "<edgarSubmission>"
    )
    assert cli("load", pipeline.directory).stderr.startswith(
        f"refused: {truncated_path}: at line 1"
    )


def test_load_of_corrected_table_prints_unload_command(cli, pipeline):
    path = pipeline.directory / "companies.csv"
    for earnings in ("$1M", "$2M"):
        path.write_text(f"Name,Country,Market Cap,Earnings\nAcme,US,$100M,{earnings}\n")
        output = cli("load", path).stdout
    assert cli(*output.partition("`hermes-pipelines ")[2].partition("`")[0].split()).exit_code == 0
    assert pipeline.get_column("pe", "world_pe_aggregation") == [50, 50]
