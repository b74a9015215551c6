"""Print one fund's filing on one screen."""

import click

from hermes_pipelines.cli import tool_output
from hermes_pipelines.cli.tool_output import ToolCaller, print_line, print_section
from hermes_pipelines.formatting import format_value
from hermes_pipelines.schemas import Row

_HOLDING_COUNT, _ASSET_TYPE_COUNT, _TRADE_COUNT, _CLASS_COUNT = 10, 5, 3, 4
_SIZE_LABELS = {
    "net_assets": "Net assets",
    "total_assets": "total assets",
    "positions": "positions",
}
_RISK_LABELS = {
    "top10_weight": "ten largest",
    "derivative_notional_usd": "derivative notional",
    "borrowings_usd": "borrowings",
    "duration_years": "duration (years)",
    "level3_weight": "level 3",
    "restricted_weight": "restricted",
    "on_loan_usd": "on loan",
}


def print_fund(caller: ToolCaller, fund: str, period: str | None) -> None:
    holdings = caller.call_tool("fund_holdings", fund=fund, period=period, limit=_HOLDING_COUNT)
    facts = tool_output.get_facts(holdings)
    fund_id, as_of = facts["fund_id"], facts["as_of"]
    summary = caller.call_tool("fund_summary", fund=fund_id, filter={"period_end_date": as_of})
    tool_output.print_title(tool_output.describe_fund(facts), holdings)
    final_note = " It is the fund's final filing." if summary.data[0]["is_final"] else ""
    print_line(f"From {facts['accession'] or facts['source_file']}.{final_note}")
    print_line(tool_output.format_figures(summary, _SIZE_LABELS))
    print_line(f"Risk: {tool_output.format_figures(summary, _RISK_LABELS)}")

    mix = caller.call_tool(
        "fund_exposure", fund=fund_id, period=as_of, by="asset_type", limit=_ASSET_TYPE_COUNT
    )
    shares = [f"{row['label']} {_format_share(row)}" for row in mix.data]
    if mix.truncated:
        shares.append(f"{(mix.total_rows or 0) - len(mix.data)} more")
    print_line(f"Mix: {', '.join(shares) or 'no positions'}")
    print_section("Top holdings", holdings, ("issuer", "security_id", "value_usd", "weight"))
    _print_months(caller, fund_id, as_of, fund.upper())
    _print_trades(caller, fund_id, as_of)


def _format_share(row: Row) -> str:
    if row["weight"] is None:
        return format_value("usd", row["value_usd"])
    return format_value("fraction", row["weight"])


def _print_months(caller: ToolCaller, fund_id: str, as_of: str, requested_class: str) -> None:
    """Print the flows and returns of the three months that end on `as_of`."""
    month_index = int(as_of[:4]) * 12 + int(as_of[5:7]) - 1
    months = [
        f"{index // 12}-{index % 12 + 1:02}" for index in range(month_index - 2, month_index + 1)
    ]
    flows = caller.list_all_rows("fund_flows", fund=fund_id, filter={"month": months})
    returns = caller.list_all_rows("fund_returns", fund=fund_id, filter={"month": months})
    rows = {month: {"month": month} for month in months}
    for flow in flows:
        rows[flow["month"]] |= flow
    is_requested: dict[str, bool] = {}
    for row in returns:
        label = row["ticker"] or row["class_id"] or "return"
        rows[row["month"]][label] = row["return_pct"]
        is_requested[label] = requested_class in (row["ticker"], row["class_id"])
    if not (flows or returns):
        return
    classes = sorted(is_requested, key=lambda label: (not is_requested[label], label))
    count = f" ({_CLASS_COUNT} of {len(classes)} classes)" if len(classes) > _CLASS_COUNT else ""
    click.echo()
    print_line(f"Flows and returns{count}", bold=True)
    tool_output.print_table(
        [
            ("month", "text"),
            *((name, "usd") for name in ("sales_usd", "redemptions_usd", "net_flow_usd")),
            *((label, "percent") for label in classes[:_CLASS_COUNT]),
        ],
        list(rows.values()),
    )


def _print_trades(caller: ToolCaller, fund_id: str, as_of: str) -> None:
    earlier = caller.call_tool(
        "fund_summary", fund=fund_id, filter={"period_end_date": {"lt": as_of}}, limit=1
    )
    if not earlier.data:
        print_line("")
        print_line("No earlier filing is loaded, so there are no buys or sells to show.")
        return
    for title, comparison, sort in (("buys", "gt", "-traded_usd"), ("sells", "lt", "traded_usd")):
        trades = caller.call_tool(
            "fund_changes",
            fund=fund_id,
            period=as_of,
            filter={"traded_usd": {comparison: 0}},
            sort=sort,
            limit=_TRADE_COUNT,
        )
        print_section(
            f"Largest {title} since {earlier.data[0]['period_end_date']}",
            trades,
            ("issuer", "security_id", "action", "traded_usd"),
        )
