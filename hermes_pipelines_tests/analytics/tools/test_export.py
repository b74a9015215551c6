"""Test the CSV export, `connect_lake` and the Maker's access to the tools."""

import csv
import io

import pandas as pd
import pytest
from click.testing import CliRunner

from hermes_pipelines.analytics.tools.framework import executor
from hermes_pipelines.cli import main
from hermes_pipelines.client import Client
from hermes_pipelines.review.tools.queries import query_tool_facts
from hermes_pipelines_tests.analytics.tools.harness import build_security

FUND = "S000000001"


def load_fund(tools, scale=1, signed="2025-05-20", form="NPORT-P"):
    positions = [build_security(f"=Café {n}", scale * n, f"00000{n}AA1") for n in range(1, 6)]
    tools.load_filing(*positions, signed=signed, form=form)
    tools.refresh_database()


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_query_csv_is_never_truncated_in_silence(tools, monkeypatch):
    load_fund(tools)
    monkeypatch.setenv("HERMES_QUERY_ROW_LIMIT", "2")

    def run_query(*arguments):
        return CliRunner().invoke(main, ["query", "--csv", *arguments], catch_exceptions=False)

    tool = ("--tool", "fund_holdings", "--param", f"fund={FUND}")
    rows = read_csv(run_query(*tool).stdout)
    assert [(row["issuer"], row["value_usd"]) for row in rows] == [
        (f"'=Café {n}", f"{n}.0") for n in range(5, 0, -1)
    ]
    assert "3 of 5 rows" in run_query(*tool, "--limit", "3").stderr
    assert run_query(*tool, "--param", "filter=none").stdout.startswith("security_id,issuer")
    invalid = run_query(*tool, "--param", "period=2020Q1")
    assert (invalid.exit_code, invalid.stdout) == (1, "")

    cypher = "MATCH (s:Security) RETURN s.title AS title ORDER BY title"
    truncated = run_query(cypher)
    assert (truncated.exit_code, truncated.stdout) == (1, "")
    assert "HERMES_QUERY_ROW_LIMIT" in truncated.stderr
    assert read_csv(run_query(cypher, "--limit", "1").stdout) == [{"title": "'=Café 1"}]


def test_stream_csv_and_connect_lake_keep_their_snapshot(tools, monkeypatch, tmp_path):
    load_fund(tools)
    monkeypatch.setattr(executor, "_ROWS_PER_BATCH", 2)
    total_query = "SELECT fund_id, sum(value_usd) FROM current_holdings GROUP BY ALL"
    with Client(tools.settings) as client, client.connect_lake() as old_connection:
        chunks = client.stream_csv("fund_holdings", {"fund": FUND})
        first_chunk = next(chunks)
        load_fund(tools, scale=10, signed="2025-06-01", form="NPORT-P/A")
        rows = read_csv(first_chunk + "".join(chunks))
        assert [float(row["value_usd"]) for row in rows] == [5, 4, 3, 2, 1]
        assert old_connection.sql(total_query).fetchall() == [(FUND, 15)]

        tools.load_filing(build_security("Alder", 1, "037833100"), fund=2)
        with pytest.warns(UserWarning, match="lake has changed"):
            connection = client.connect_lake()
        with connection:
            assert connection.sql(total_query).fetchall() == [(FUND, 150)]
            for (name,) in connection.sql("SHOW TABLES").fetchall():
                connection.table(name).fetchall()
            connection.register("own_funds", pd.DataFrame({"fund_id": [FUND]}))
            connection.sql("FROM holdings JOIN own_funds USING (fund_id)").to_parquet(
                str(tmp_path / "holdings.parquet")
            )
    assert len(pd.read_parquet(tmp_path / "holdings.parquet")) == 5


def test_query_tool_facts_names_fund_and_date_in_each_fact(tools):
    load_fund(tools)
    with Client(tools.settings) as client:
        facts, summary = query_tool_facts("fund_holdings", {"fund": FUND, "limit": 2}, client.query)
    assert summary == "2 of 5 rows."
    assert all("fund name: Acme Fund; as of: 2025-03-31" in fact.text for fact in facts)
    assert "value usd: 5.00" in facts[0].text
