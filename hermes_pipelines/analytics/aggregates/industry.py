"""Corporate holdings by sector and industry, which come from company files, not N-PORT."""

import math
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import reconciles
from hermes_pipelines.analytics.company_matching import create_sector_macros
from hermes_pipelines.analytics.declaration import (
    Aggregate,
    Chart,
    FilingBreakdown,
    NoInputError,
    Result,
)
from hermes_pipelines.schemas import Column, Row, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

UNCLASSIFIED = "Unclassified"

_CORPORATE_FILTER = "issuer_type = 'CORP' AND asset_type IN ('EC', 'EP', 'DBT', 'LON')"
_QUARTER_CONTROL_QUERY = f"FROM quarter_control_totals WHERE {_CORPORATE_FILTER}"
_UNRESOLVED_ISSUER_LIMIT = 10  # per quarter and status
_MATCH_SOURCES = (
    *(f"holdings.{name}" for name in ("isin", "cusip", "issuer_lei", "ticker", "issuer_name")),
    *(f"companies.{name}" for name in ("isin", "cusip", "lei", "ticker", "name")),
    "holdings.country",
    "companies.country",
)
_SECTOR_COLUMN = Column(
    "sector",
    "text",
    "One of eleven sectors, or Unclassified where no company file matches",
    ("companies.sector", *_MATCH_SOURCES),
    nullable=False,
)
_MEASURE_COLUMNS = (
    columns.POSITIONS,
    columns.MARKET_VALUE,
    columns.SHARE,
    columns.FUNDS_REPORTING,
    columns.COMPLETE,
)


def _create_filing_totals(workspace: "Workspace") -> None:
    if not create_sector_macros(workspace):
        raise NoInputError(
            "No loaded company table gives sectors. Run `hermes-pipelines load FILE` on a CSV or "
            "xlsx with a Sector or Industry column, such as an iShares fund's holdings."
        )
    workspace.db.execute(workspace.read_sql("industry_matches.sql"))
    workspace.by_filing(
        "industry_by_filing", "industry_by_filing.sql", setup="industry_new_matches.sql"
    )
    workspace.db.execute(
        "CREATE VIEW classified_by_filing AS SELECT * REPLACE ("
        f"coalesce(sector, '{UNCLASSIFIED}') AS sector, "
        f"coalesce(industry, '{UNCLASSIFIED}') AS industry) FROM industry_by_filing"
    )


def compute(workspace: "Workspace") -> Result:
    _create_filing_totals(workspace)
    workspace.create_table("industry_totals", "industry_totals.sql")
    workspace.current_view("FROM industry_by_filing")
    rows = workspace.rows("industry.sql")
    return {
        "rows": rows,
        "by_sector": workspace.rows("industry_by_sector.sql"),
        "current": workspace.rows("industry_current.sql"),
        **workspace.summarize_current_filings(),
        "coverage": _compute_coverage(rows),
        "coverage_by_quarter": [
            {
                "quarter": quarter,
                "coverage": _compute_coverage(list(quarter_rows)),
                "funds_reporting": funds_reporting,
                "complete": complete,
            }
            for (quarter, funds_reporting, complete), quarter_rows in groupby(
                rows, itemgetter("quarter", "funds_reporting", "complete")
            )
        ],
        "unresolved_issuers": workspace.rows(
            "industry_unresolved.sql", unclassified=UNCLASSIFIED, limit=_UNRESOLVED_ISSUER_LIMIT
        ),
    }


def _compute_coverage(rows: list[Row]) -> float | None:
    """Return the fraction of market value that has a sector.

    Uses absolute values, so that net short rows cannot move the fraction outside 0 to 1.
    """
    total_value = math.fsum(abs(row["market_value_usd"]) for row in rows)
    classified_value = math.fsum(
        abs(row["market_value_usd"]) for row in rows if row["sector"] != UNCLASSIFIED
    )
    return classified_value / total_value if total_value else None


AGGREGATE = Aggregate(
    name="industry_aggregation",
    description="Funds' corporate shares, bonds and loans by sector and industry, each quarter.",
    key="pre_agg:industry_aggregation",
    inputs=("holdings", "companies"),
    rows=Table(
        "rows",
        "one row per quarter, sector and industry",
        (
            columns.QUARTER,
            _SECTOR_COLUMN,
            Column(
                "industry",
                "text",
                "The industry as the company file names it, or Unclassified where none does",
                ("companies.industry", *_MATCH_SOURCES),
                nullable=False,
            ),
            *_MEASURE_COLUMNS,
        ),
        key=("quarter", "sector", "industry"),
    ),
    extra_tables=(
        Table(
            "by_sector",
            "one row per quarter and sector",
            (columns.QUARTER, _SECTOR_COLUMN, *_MEASURE_COLUMNS),
            key=("quarter", "sector"),
        ),
        Table(
            "current",
            "one row per sector, as held now",
            (
                _SECTOR_COLUMN,
                columns.POSITIONS,
                columns.MARKET_VALUE,
                Column(
                    "share", "fraction", "Its part of corporate holdings", ("holdings.value_usd",)
                ),
                columns.AS_OF,
            ),
            key=("sector",),
        ),
        Table(
            "coverage_by_quarter",
            "one row per quarter",
            (
                columns.QUARTER,
                Column(
                    "coverage",
                    "fraction",
                    "The part of the quarter's market value that has a sector",
                    ("holdings.value_usd", "companies.sector"),
                ),
                columns.FUNDS_REPORTING,
                columns.COMPLETE,
            ),
            key=("quarter",),
        ),
        Table(
            "unresolved_issuers",
            "one row per quarter and large issuer that is unclassified or disputed",
            (
                columns.QUARTER,
                Column(
                    "status",
                    "text",
                    "unclassified, or disputed where company files give different sectors",
                    ("companies.sector", *_MATCH_SOURCES),
                    nullable=False,
                ),
                Column(
                    "issuer", "text", "The issuer's name", ("holdings.issuer_name",), nullable=False
                ),
                _SECTOR_COLUMN,
                Column(
                    "other_sectors",
                    "text",
                    "The sectors that lost the vote, separated by commas",
                    ("companies.sector", *_MATCH_SOURCES),
                ),
                columns.POSITIONS,
                columns.MARKET_VALUE,
                columns.FUNDS_REPORTING,
                columns.COMPLETE,
            ),
            key=("quarter", "status", "issuer", "sector"),
        ),
    ),
    facts=(
        *columns.CURRENT_VIEW_FACTS,
        Column(
            "coverage",
            "fraction",
            "The part of the market value, over all quarters, that has a sector",
            ("holdings.value_usd", "companies.sector"),
        ),
    ),
    compute=compute,
    breakdowns=tuple(
        FilingBreakdown(
            table,
            f"FROM classified_by_filing JOIN {view} USING (filing_key)",
            {"market_value_usd": "market_value"},
            _create_filing_totals,
        )
        for table, view in (
            ("rows", "quarter_view"),
            ("by_sector", "quarter_view"),
            ("current", "current_view"),
        )
    ),
    checks=(
        reconciles(_QUARTER_CONTROL_QUERY, on=("quarter",)),
        reconciles(
            f"FROM current_control_totals WHERE {_CORPORATE_FILTER}",
            on=(),
            table="current",
            name="current_view_reconciles_with_source",
        ),
        reconciles(
            _QUARTER_CONTROL_QUERY,
            on=("quarter",),
            table="by_sector",
            name="sectors_reconcile",
            description="The sectors add up to the totals counted at load.",
        ),
    ),
    chart=Chart(
        "Corporate holdings by sector",
        "quarters",
        label="quarter",
        value="market_value_usd",
        series="sector",
        table="by_sector",
    ),
)
