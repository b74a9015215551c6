"""Test the commands `fund`, `holders` and `overlap` on the real filings."""

import re

import pytest
from click.testing import CliRunner

from hermes_pipelines.cli import main
from hermes_pipelines.formatting import format_money
from hermes_pipelines_tests.pipeline_harness import build_holding


@pytest.fixture
def run_command(real_tools, monkeypatch):
    monkeypatch.setenv("HERMES_DATA_DIR", str(real_tools.settings.data_dir))
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_fund_prints_one_screen_with_expected_figures(run_command, expected_funds):
    output, expected = run_command("fund", "VOO").stdout, expected_funds["S000002839"]
    assert "(S000002839), as of 2025-06-30" in output
    assert f"Net assets {format_money(expected['fund_summary']['net_assets'])}" in output
    assert f"ten largest {expected['fund_summary']['top10_weight']:.1%}" in output
    net_flow = format_money(expected["net_flow_usd_by_month"]["2025-06"])
    assert re.search(rf"^2025-06 .* {re.escape(net_flow)} +5\.08%", output, re.MULTILINE)
    assert "No earlier filing is loaded" in output
    assert len(output.splitlines()) <= 45 and max(map(len, output.splitlines())) <= 100


def test_fund_prints_trades_of_requested_period(run_command):
    output = run_command("fund", "S000096625").stdout
    assert "Largest buys since 2025-12-31" in output and "Largest sells since" in output
    earlier = run_command("fund", "S000096625", "--period", "2025Q4").stdout
    assert "as of 2025-12-31" in earlier and "2026-" not in earlier.replace("_2026-", "")


@pytest.mark.parametrize(
    ("text", "expected"), [("Apple", "'Apple' matched APPLE INC"), ("037833100", "(US0378331005)")]
)
def test_holders_says_what_it_matched(run_command, text, expected):
    output = run_command("holders", text).stdout
    assert expected in output
    assert re.search(r"S000002839 +2025-06-30", output)


def test_fund_warns_if_lake_is_newer_than_its_answer(tools):
    tools.load_filing(build_holding(1))
    tools.refresh_database()
    tools.load_filing(build_holding(2), on="2025-06-30")
    result = CliRunner().invoke(main, ["fund", "Acme", "Fund"], catch_exceptions=False)
    assert "as of 2025-03-31" in result.stdout and "The lake has changed" in result.stderr


def test_holders_reports_both_readings_of_unknown_text(run_command):
    result = run_command("holders", "ZZZZ")
    assert result.exit_code == 1
    assert "`security`" in result.stderr and "`issuer`" in result.stderr


def test_overlap_prints_total_of_all_rows_and_both_dates(run_command, expected_funds):
    output = run_command("overlap", "VOO", "S000012756", "--limit", "2").stdout
    assert f"Overlap {expected_funds['S000002839']['overlap_by_fund']['S000012756']:.1%}" in output
    assert "as of 2025-06-30" in output and "as of 2025-03-31" in output
