"""The exposure of a portfolio of funds, looking through the funds that they hold."""

from hermes_pipelines.analytics.tools import exposure
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool, ToolCall, ToolParameter
from hermes_pipelines.analytics.tools.framework.session import read_sql_file
from hermes_pipelines.analytics.tools.look_through import FundLink, LookThrough
from hermes_pipelines.analytics.tools.segments import create_segment_view
from hermes_pipelines.schemas import Column

_FILINGS_CONDITION = "filing_key IN $filing_keys::BIGINT[]"
_INVESTMENTS_QUERY = """
    SELECT filing_key, amount / net_assets AS scale
    FROM (SELECT unnest($portfolio_filing_keys) AS filing_key, unnest($portfolio_amounts) AS amount)
    LEFT JOIN openable_filings USING (filing_key)
"""
_COVERAGE_QUERY = """
    SELECT count(*) AS opened_funds, min(period_end_date) AS oldest_as_of,
        max(period_end_date) AS newest_as_of
    FROM openable_filings WHERE filing_key IN $filing_keys::BIGINT[]
"""


def _compute_exposure(call: ToolCall) -> None:
    scales = {row["filing_key"]: row["scale"] for row in call.fetch_rows(_INVESTMENTS_QUERY)}
    root_keys = sorted(key for key, scale in scales.items() if scale)
    look_through = LookThrough(_read_links(call, root_keys))
    for key in root_keys:
        look_through.add_investment(key, scales[key])
    call.variables |= {
        "filing_keys": list(look_through.filing_scales),
        "filing_scales": list(look_through.filing_scales.values()),
        "link_filing_keys": [link.filing_key for link in look_through.link_scales],
        "link_securities": [link.security for link in look_through.link_scales],
        "link_scales": list(look_through.link_scales.values()),
    }
    create_segment_view(call, "positions", _FILINGS_CONDITION)
    exposure.fill_exposures(call, read_sql_file("portfolio_exposure_positions.sql"))
    call.facts |= call.fetch_rows(_COVERAGE_QUERY)[0]
    if any(look_through.link_scales.values()):
        call.notes.append("Some funds hold each other. A position that closes a cycle stays a row.")
    for key, fund in zip(
        call.variables["portfolio_filing_keys"], call.facts["portfolio"], strict=True
    ):
        if not scales[key]:
            call.session.fetch_rows(
                "INSERT INTO exposures (key, label, value_usd) "
                "VALUES ($fund_id, $fund_name, $value_usd)",
                **fund,
            )
            call.notes.append(
                f"{fund['fund_id']} stays a row: its latest filing has no positions or no positive "
                "net assets."
            )


def _read_links(call: ToolCall, root_keys: list[int]) -> dict[int, list[FundLink]]:
    """Return the links of every filing that `root_keys` reach, with one query per depth."""
    links: dict[int, list[FundLink]] = {}
    pending_keys = root_keys
    while pending_keys:
        links |= {key: [] for key in pending_keys}
        call.variables["filing_keys"] = pending_keys
        create_segment_view(call, "positions", _FILINGS_CONDITION)
        rows = call.fetch_rows(read_sql_file("portfolio_exposure_links.sql"))
        for row in rows:
            links[row["filing_key"]].append(FundLink(**row))
        pending_keys = sorted({row["held_filing_key"] for row in rows} - links.keys())
    return links


TOOL = LakeTool(
    name="portfolio_exposure",
    description="The exposure of a portfolio of funds, with each held fund that is loaded replaced "
    "by its own holdings.",
    parameters=(
        ToolParameter(
            "portfolio", "portfolio", 'Dollars by fund, as in {"VOO": 6000, "VTV": 4000}'
        ),
        exposure.BY,
    ),
    rows=exposure.build_table(Column("weight", "fraction", "Value over the portfolio's dollars")),
    order_by=exposure.ORDER_BY,
    setup_files=(*exposure.SETUP_FILES, "portfolio_exposure_setup.sql"),
    facts=(
        *exposure.FACTS,
        Column("opened_funds", "count", "Funds that were replaced by their holdings"),
        Column("oldest_as_of", "date", "The oldest period among their filings"),
        Column("newest_as_of", "date", "The newest period among their filings"),
    ),
    prepare=_compute_exposure,
)
