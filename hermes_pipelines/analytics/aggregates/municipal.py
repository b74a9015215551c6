"""Municipal debt by quarter, with current rankings by state, maturity and issuer."""

from datetime import date
from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import compare_totals, reconciles
from hermes_pipelines.analytics.declaration import (
    Aggregate,
    AggregateCheck,
    Chart,
    FilingBreakdown,
    Result,
)
from hermes_pipelines.schemas import Column, Row, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_MUNICIPAL_FILTER = "issuer_type = 'MUN' AND asset_type IN ('DBT', 'STIV')"
_NAME_SOURCES = ("holdings.issuer_name", "holdings.title")
_SUMMARY_COLUMNS = (
    columns.FUNDS,
    columns.POSITIONS,
    columns.MARKET_VALUE,
    Column(
        "par_usd",
        "usd",
        "Principal of the positions held in units of principal",
        ("holdings.balance", "holdings.units", "holdings.exchange_rate"),
        nullable=False,
    ),
    Column(
        "positions_without_notional",
        "count",
        "Positions that add nothing to `par_usd`: not in units of principal, or unusable",
        ("holdings.balance", "holdings.units", "holdings.exchange_rate"),
        nullable=False,
    ),
    Column(
        "avg_coupon_pct",
        "percent",
        "Coupon, weighted by positive market value",
        ("holdings.coupon_pct", "holdings.value_usd"),
    ),
    Column(
        "avg_years_to_maturity",
        "number",
        "Years from the period's end to maturity, weighted by positive market value",
        ("holdings.maturity_date", "holdings.period_end_date", "holdings.value_usd"),
    ),
    Column(
        "distressed_value_usd",
        "usd",
        "Market value in default or arrears",
        ("holdings.value_usd", "holdings.is_default", "holdings.in_arrears"),
        nullable=False,
    ),
)


def _create_filing_totals(workspace: "Workspace") -> None:
    workspace.by_period("municipal_by_filing", "municipal_by_filing.sql")


def compute(workspace: "Workspace") -> Result:
    _create_filing_totals(workspace)
    periods = workspace.current_view("SELECT filing_key FROM municipal_by_filing")
    ranking_rows = _compute_rankings(workspace, periods) if periods else []
    rankings = {
        table.name: [
            {name: row[name] for name in table.column_names}
            for row in ranking_rows
            if row["ranking"] == table.name
        ]
        for table in _RANKING_TABLES
    }
    return {
        "rows": workspace.rows("municipal.sql"),
        "current": workspace.rows("municipal_current.sql"),
        **rankings,
        **workspace.summarize_current_filings(),
    }


def _compute_rankings(workspace: "Workspace", periods: list[date]) -> list[Row]:
    from hermes_pipelines.analytics.aggregates.municipal_states import infer_state

    workspace.by_filing("municipal_detail", "municipal_detail.sql", periods)
    description_rows = workspace.rows(
        "SELECT DISTINCT description_hash, description FROM municipal_detail"
    )
    states = [{**row, "state": infer_state(row["description"])} for row in description_rows]
    workspace.create_table_from_rows(
        "states", states, {"description_hash": "UBIGINT", "state": "VARCHAR"}
    )
    workspace.db.execute(workspace.read_sql("municipal_positions.sql"))
    return workspace.rows("municipal_rankings.sql")


def _check_ranking_totals(workspace: "Workspace", result: Result) -> list[str]:
    control_rows = workspace.rows(f"FROM current_control_totals WHERE {_MUNICIPAL_FILTER}")
    return [
        f"{table}, {difference}"
        for table in ("current", "by_state", "by_maturity")
        for difference in compare_totals(
            result[table], control_rows, (), ("positions", "market_value_usd")
        )
    ]


def _build_ranking_table(name: str, grain: str, *label_columns: Column) -> Table:
    measure_columns = (
        columns.FUNDS,
        columns.POSITIONS,
        columns.MARKET_VALUE,
        Column("share", "fraction", "Its part of all municipal debt", ("holdings.value_usd",)),
        columns.AS_OF,
    )
    return Table(
        name,
        f"{grain}, as held now",
        (*label_columns, *measure_columns),
        key=(label_columns[0].name,),
    )


_RANKING_TABLES = (
    _build_ranking_table(
        "by_state",
        "one row per state",
        Column("state", "text", "Postal code of the one state named, else Unknown", _NAME_SOURCES),
    ),
    _build_ranking_table(
        "by_maturity",
        "one row per range of years to maturity",
        Column("maturity", "text", "Years to maturity", ("holdings.maturity_date",)),
    ),
    _build_ranking_table(
        "top_issuers",
        "one row for each of the 25 largest issuers",
        Column("issuer_id", "text", "LEI, else the normalized name", ("holdings.issuer_lei",)),
        Column("issuer", "text", "Its name in the largest holding", ("holdings.issuer_name",)),
    ),
)

_BREAKDOWNS = (
    *(
        FilingBreakdown(
            table,
            f"FROM municipal_by_filing JOIN {view} USING (filing_key)",
            {
                "market_value_usd": "market_value",
                "par_usd": "par",
                "distressed_value_usd": "distressed",
            },
            _create_filing_totals,
        )
        for table, view in (("rows", "quarter_view"), ("current", "current_view"))
    ),
    *(
        FilingBreakdown(
            table.name,
            "SELECT *, maturity_label(bucket_start_years) AS maturity FROM current_positions",
            {"market_value_usd": "value_usd"},
        )
        for table in _RANKING_TABLES
    ),
)

AGGREGATE = Aggregate(
    name="municipal_debt_summary",
    description="Municipal bonds and notes that funds hold: size, coupon, maturity and distress.",
    key="pre_agg:municipal_debt_summary",
    inputs=("holdings",),
    rows=Table(
        "rows",
        "one row per quarter",
        (
            columns.QUARTER,
            *_SUMMARY_COLUMNS,
            columns.FUNDS_REPORTING,
            columns.COMPLETE,
        ),
        key=("quarter",),
    ),
    extra_tables=(
        Table("current", "one row, as held now", (*_SUMMARY_COLUMNS, columns.AS_OF)),
        *_RANKING_TABLES,
    ),
    facts=columns.CURRENT_VIEW_FACTS,
    compute=compute,
    breakdowns=_BREAKDOWNS,
    checks=(
        reconciles(f"FROM quarter_control_totals WHERE {_MUNICIPAL_FILTER}", on=("quarter",)),
        AggregateCheck(
            "rankings_reconcile_with_source",
            "The current total, the states and the maturities each match the control totals.",
            _check_ranking_totals,
        ),
    ),
    chart=Chart("Municipal debt by quarter", "quarters", label="quarter", value="market_value_usd"),
)
