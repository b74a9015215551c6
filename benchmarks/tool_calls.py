"""Choose and time the calls of the fund tools' benchmarks."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from benchmarks.harness import measure_command, measure_min_secs
from benchmarks.inputs import create_lake, ensure_large_fund_zip
from hermes_pipelines.client import Client

REPEAT_COUNT = 3
_TREND = "asset_holdings_trend"
_counter = count(10**6)


class BenchmarkCall(NamedTuple):
    label: str
    tool: str
    params: dict[str, Any]


@contextmanager
def open_client(quarter_count: int) -> Iterator[Client]:
    """Yield a client on the newest quarters and the fund of 200,000 positions."""
    with create_lake(quarter_count) as settings:
        measure_command(["hermes-pipelines", "load", ensure_large_fund_zip()], settings)
        measure_command(["hermes-pipelines", "refresh", "holdings_graph", _TREND], settings)
        with Client(settings) as client:
            yield client


def list_calls(client: Client) -> list[BenchmarkCall]:
    """Return a call of each tool that has rows in a single quarter."""
    with client.connect_lake() as lake:
        funds = lake.sql(
            "SELECT fund_id, positions FROM current_filings WHERE series_id IS NOT NULL "
            "AND len(monthly_returns) > 0 AND positions > 0 "
            "AND fund_id IN (SELECT fund_id FROM current_holdings WHERE is_derivative) "
            "ORDER BY positions DESC, fund_id"
        ).fetchall()
        [(issuer, cusip)] = lake.sql(
            "SELECT min(issuer_name), cusip FROM current_holdings "
            "WHERE asset_type = 'EC' AND cusip IS NOT NULL "
            "GROUP BY cusip ORDER BY count(*) DESC, cusip LIMIT 1"
        ).fetchall()
        [(fund,), (other,)] = lake.execute(
            "SELECT DISTINCT fund_id FROM current_holdings WHERE cusip = ? AND value_usd > 0 "
            "AND NOT is_derivative AND starts_with(fund_id, 'S') ORDER BY fund_id DESC LIMIT 2",
            [cusip],
        ).fetchall()
    largest, typical = funds[0], funds[len(funds) // 2]
    sized_calls = [
        BenchmarkCall(f"`{tool}`, {position_count:,} positions", tool, {"fund": fund_id})
        for tool in ("fund_holdings", "fund_summary", "fund_exposure", "fund_derivatives")
        for fund_id, position_count in (typical, largest)
    ]
    params_by_tool: dict[str, dict[str, Any]] = {
        "fund_flows": {"fund": typical[0]},
        "fund_returns": {"fund": typical[0]},
        "search": {"text": issuer.split()[0]},
        "similar_funds": {"fund": typical[0]},
        "holders": {"security": cusip},
        "valuation_marks": {"security": cusip},
        "fund_overlap": {"fund": fund, "other": other},
        "portfolio_exposure": {"portfolio": {fund: 6000, other: 4000}},
        "contributors": {"asset": _TREND, "where": {"asset_type": "EC"}},
    }
    return sized_calls + [
        BenchmarkCall(f"`{tool}`", tool, params) for tool, params in params_by_tool.items()
    ]


def measure_tool_ms(client: Client, call: BenchmarkCall) -> float:
    def call_tool() -> None:
        # A new `limit` above the row limit changes the cache key, and not the result.
        result = client.query(tool=call.tool, params=call.params | {"limit": next(_counter)})
        assert result.data and not result.cached, (call, result.error)

    return 1000 * measure_min_secs(call_tool, REPEAT_COUNT)


def measure_trivial_query_ms(client: Client) -> float:
    def run_query() -> None:
        assert client.query("RETURN $n AS n", {"n": next(_counter)}).ok

    return 1000 * measure_min_secs(run_query)
