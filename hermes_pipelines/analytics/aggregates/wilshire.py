"""The Wilshire 5000 and other indices: latest close, changes, drawdown and volatility."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_pipelines.analytics.aggregates.wilshire_checks import CHECKS, MAX_CLOSURE_DAYS
from hermes_pipelines.analytics.declaration import Aggregate, Chart, Result
from hermes_pipelines.reference.indices import INDICES_BY_NAME
from hermes_pipelines.schemas import Column, Table
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import trading_sessions
from hermes_pipelines.stores.cache import get_or_compute
from hermes_pipelines.stores.lake.manifest import LakeSnapshot

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_MAX_DAILY_GAP_DAYS = 5
"""A series is daily if the median gap between its closes is at most a long weekend."""

_NAME_SOURCES, _DATE_SOURCES = ("index_closes.index",), ("index_closes.date",)
_HISTORY_SOURCES = ("index_closes.close", *_DATE_SOURCES)
_INDEX_COLUMN = Column("index", "text", "The index's name", _NAME_SOURCES, nullable=False)


def get_market_open_flags(settings: Settings, lake: LakeSnapshot) -> dict[str, bool | None]:
    """Return whether each loaded index's exchange is open.

    Covers only loaded indices, so that other exchanges do not change the data version.
    """
    version, now = lake.get_table_version("index_closes"), datetime.now(UTC)
    index_names = get_or_compute(
        settings, "indices", version, list[str], lambda: _list_loaded_indices(lake)
    )
    calendars = {
        name: INDICES_BY_NAME[name].calendar for name in index_names if name in INDICES_BY_NAME
    }
    is_open_by_calendar = {
        calendar: trading_sessions.is_exchange_open(calendar, now, settings)
        for calendar in set(calendars.values())
    }
    return {name: is_open_by_calendar[calendar] for name, calendar in calendars.items()}


def _list_loaded_indices(lake: LakeSnapshot) -> list[str]:
    from hermes_pipelines.analytics.workspace import Workspace

    with Workspace(lake, Path(__file__)) as workspace:
        return [row["index"] for row in workspace.rows('SELECT DISTINCT "index" FROM index_closes')]


def compute(workspace: "Workspace") -> Result:
    workspace.create_table("index_files", "wilshire_files.sql", max_daily_gap=_MAX_DAILY_GAP_DAYS)
    workspace.create_table("series", "wilshire_series.sql")
    rows = workspace.rows(
        "wilshire.sql", max_daily_gap=_MAX_DAILY_GAP_DAYS, max_closure=MAX_CLOSURE_DAYS
    )
    for row in rows:
        row["market_open"] = workspace.variant.get(row["index"])
    file_rows = workspace.rows(
        'SELECT "index", source_id AS file, first_date, last_date, closes, daily, used '
        'FROM index_files ORDER BY "index", precedence'
    )
    for row in file_rows:
        row["file"] = workspace.lake.manifest.sources[row["file"]].name
    sort_order = {name: position for position, name in enumerate(INDICES_BY_NAME)}
    return {
        name: sorted(table, key=lambda row: sort_order.get(row["index"], len(sort_order)))
        for name, table in {"rows": rows, "files": file_rows}.items()
    }


def _build_fraction_column(name: str, description: str) -> Column:
    return Column(name, "fraction", description, _HISTORY_SOURCES)


AGGREGATE = Aggregate(
    name="wilshire_aggregation",
    description="The Wilshire 5000 and other indices: the latest close, and how it has moved.",
    key="analytics:world_indices",
    inputs=("index_closes",),
    bare_array=True,
    rows=Table(
        "rows",
        "one row per index, the Wilshire 5000 first",
        (
            _INDEX_COLUMN,
            Column("as_of", "date", "Day of the latest close", _DATE_SOURCES, nullable=False),
            Column("close", "number", "The latest close", _HISTORY_SOURCES, nullable=False),
            _build_fraction_column(
                "change_1d", "Change on the close before; empty unless the series is daily"
            ),
            _build_fraction_column("change_1m", "Change on the last close at least a month before"),
            _build_fraction_column("change_ytd", "Change on the last close of the year before"),
            _build_fraction_column("change_1y", "Change on the last close at least a year before"),
            _build_fraction_column(
                "drawdown", "Change on the highest close loaded: zero or negative"
            ),
            _build_fraction_column(
                "volatility_1y", "Annualized standard deviation of a year's daily returns"
            ),
            Column(
                "market_open",
                "flag",
                "Its exchange was trading at the last run; empty if the exchange is not known",
                _NAME_SOURCES,
            ),
        ),
        key=("index",),
    ),
    extra_tables=(
        Table(
            "files",
            "one row per index and loaded file, in order of precedence",
            (
                _INDEX_COLUMN,
                Column("file", "text", "The loaded file's name", nullable=False),
                Column("first_date", "date", "Its first close", _DATE_SOURCES, nullable=False),
                Column("last_date", "date", "Its last close", _DATE_SOURCES, nullable=False),
                Column(
                    "closes", "count", "How many closes it has", _HISTORY_SOURCES, nullable=False
                ),
                Column("daily", "flag", "It has a close for each trading day", _DATE_SOURCES),
                Column(
                    "used",
                    "flag",
                    "The file is used to compute the figures",
                    _DATE_SOURCES,
                    nullable=False,
                ),
            ),
        ),
    ),
    compute=compute,
    get_variant=get_market_open_flags,
    checks=CHECKS,
    chart=Chart("Change over one year", "ranking", label="index", value="change_1y"),
)
