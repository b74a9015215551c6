"""Price-to-earnings ratios by country, from one company file."""

import math
from pathlib import PurePath
from typing import TYPE_CHECKING

from hermes_pipelines.analytics.checks import reconciles
from hermes_pipelines.analytics.company_matching import create_company_name_macros
from hermes_pipelines.analytics.declaration import (
    Aggregate,
    AggregateCheck,
    Chart,
    NoInputError,
    Result,
)
from hermes_pipelines.schemas import Column, Table
from hermes_pipelines.stores.lake.manifest import LakeSource

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

WORLD = "WORLD"

_MIN_ID_PREFIX_LENGTH = 6
_COUNTRY_SOURCES = ("companies.country",)
_VALUE_SOURCES = ("companies.market_cap_usd",)
_FIGURE_SOURCES = (
    *_VALUE_SOURCES,
    "companies.earnings_usd",
    "companies.eps",
    "companies.price",
    "companies.pe",
)
_IDENTITY_SOURCES = tuple(
    f"companies.{name}" for name in ("name", "ticker", "isin", "cusip", "lei", "cik")
)


def compute(workspace: "Workspace") -> Result:
    import pycountry

    create_company_name_macros(workspace)
    workspace.create_table("all_lines", "world_pe_lines.sql")
    source = _select_source(workspace)
    workspace.create_table("file_lines", "FROM all_lines WHERE source_id = $id", id=source.id)
    workspace.create_table("unknown_losses", "world_pe_unknown_losses.sql", world=WORLD)
    rows = workspace.rows("world_pe.sql", world=WORLD)
    country_names = {
        country.alpha_2: getattr(country, "common_name", country.name)
        for country in pycountry.countries
    }
    for row in rows:
        row["country_name"] = "World" if row["country"] == WORLD else country_names[row["country"]]
    (facts,) = workspace.rows("world_pe_facts.sql")
    return {"rows": rows, "source_file": source.name, **facts}


def _select_source(workspace: "Workspace") -> LakeSource:
    """Return the source named by HERMES_PE_FILE, else the one with the most companies."""
    count_rows = workspace.rows(
        "SELECT source_id, count(*) AS company_count FROM all_lines WHERE status = 'counted' "
        "GROUP BY ALL"
    )
    company_counts = {row["source_id"]: row["company_count"] for row in count_rows}
    usable_sources = [
        source for source in workspace.lake.list_sources("companies") if source.id in company_counts
    ]
    if not usable_sources:
        raise NoInputError(
            "No loaded company table gives both market values and earnings. Run `hermes-pipelines "
            "load FILE` on a CSV or xlsx with Market Cap and Earnings (or EPS and Price, or P/E)."
        )
    configured_name = workspace.variant
    candidates = [
        source
        for source in usable_sources
        if not configured_name or _matches_name_or_id(source, configured_name)
    ]
    if not candidates:
        usable_names = ", ".join(sorted(source.name for source in usable_sources))
        raise NoInputError(
            f"HERMES_PE_FILE names {configured_name}, but no loaded file of that name has market "
            f"values and earnings. Load it, or name one of: {usable_names}."
        )
    return max(candidates, key=lambda source: (company_counts[source.id], source.name, source.id))


def _matches_name_or_id(source: LakeSource, name: str) -> bool:
    matches_id = len(name) >= _MIN_ID_PREFIX_LENGTH and source.id.startswith(name)
    return matches_id or source.name.casefold() == PurePath(name).name.casefold()


def _check_pe_ratios(_: "Workspace", result: Result) -> list[str]:
    differences = []
    for row in result["rows"]:
        market_cap, earnings, pe = row["market_cap_usd"], row["earnings_usd"], row["pe"]
        if row["country"] in result["countries_with_unknown_losses"]:
            if pe is not None:
                differences.append(f"{row['country']}: pe is {pe}, but its losses are unknown")
        # Earnings are rounded to the cent.
        elif not math.isclose(
            market_cap / pe if pe else 0, max(earnings, 0), rel_tol=1e-6, abs_tol=0.01
        ):
            differences.append(
                f"{row['country']}: pe is {pe}, not {market_cap:,.0f} over {earnings:,.0f}"
            )
    return differences


def _build_count_column(name: str, description: str, sources: tuple[str, ...]) -> Column:
    return Column(name, "count", description, sources, nullable=False)


AGGREGATE = Aggregate(
    name="world_pe_aggregation",
    description="Price over earnings for the world and each country, from one company file.",
    key="analytics:world_pe_ratios",
    bare_array=True,
    inputs=("companies",),
    get_variant=lambda settings, _: settings.pe_file,
    rows=Table(
        "rows",
        "one row per country, and one for the world",
        (
            Column("country", "text", "ISO alpha-2, or WORLD", _COUNTRY_SOURCES, nullable=False),
            Column(
                "country_name", "text", "The country in words", _COUNTRY_SOURCES, nullable=False
            ),
            _build_count_column(
                "companies", "Companies with a market value and earnings", _IDENTITY_SOURCES
            ),
            Column("market_cap_usd", "usd", "Their market value", _VALUE_SOURCES, nullable=False),
            Column(
                "earnings_usd",
                "usd",
                "Their earnings, less losses",
                _FIGURE_SOURCES,
                nullable=False,
            ),
            Column(
                "pe",
                "number",
                "Total value over total earnings, if known and positive",
                _FIGURE_SOURCES,
            ),
            Column("pe_profitable", "number", "The same, without the loss-makers", _FIGURE_SOURCES),
            Column(
                "median_pe", "number", "The middle P/E of the profitable companies", _FIGURE_SOURCES
            ),
        ),
        key=("country",),
    ),
    facts=(
        Column("source_file", "text", "The file that all figures come from", nullable=False),
        _build_count_column(
            "lines_without_figures", "Lines with no market value or no earnings", _FIGURE_SOURCES
        ),
        _build_count_column(
            "repeated_lines", "Further share classes and listings, left out", _IDENTITY_SOURCES
        ),
        _build_count_column(
            "lines_out_of_scale", "Lines left out for implausible derived earnings", _FIGURE_SOURCES
        ),
        Column(
            "companies_out_of_scale",
            "texts",
            "The 100 largest of them",
            _IDENTITY_SOURCES,
            nullable=False,
        ),
        Column(
            "countries_with_unknown_losses",
            "texts",
            "Rows with no pe, because the file leaves the P/E of loss-makers blank",
            _FIGURE_SOURCES,
            nullable=False,
        ),
        _build_count_column(
            "companies_from_pe", "Companies whose earnings come from a P/E", _FIGURE_SOURCES
        ),
        _build_count_column(
            "companies_without_country", "Companies that count under WORLD only", _COUNTRY_SOURCES
        ),
        Column(
            "unknown_countries",
            "texts",
            "Their countries as the file spells them",
            ("companies.country_as_written",),
            nullable=False,
        ),
    ),
    compute=compute,
    checks=(
        reconciles(
            "world_pe_control.sql",
            on=("country",),
            amounts=("companies", "market_cap_usd", "earnings_usd"),
            description="Companies, value and earnings are the file's, less what is left out.",
        ),
        AggregateCheck(
            "is_ratio_of_totals",
            "Each P/E is its row's total value over its total earnings.",
            _check_pe_ratios,
        ),
    ),
    chart=Chart("P/E by country, largest markets first", "ranking", "country_name", "pe"),
)
