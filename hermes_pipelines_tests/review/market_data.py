"""Build aggregate payloads for a small market whose figures are easy to verify manually."""

import re
from datetime import UTC, datetime

from hermes_pipelines.review.facts.registry import FactRegistry
from hermes_pipelines.review.facts.topics import build_payload_facts
from hermes_pipelines.schemas import Payload

BILLION = 1e9
FUND_COUNTS = {"2026Q2": 40, "2026Q3": 42, "2026Q4": 6}
# Market value by quarter, notional by quarter, like-for-like change.
ASSETS = {
    "Common equity": (
        (70 * BILLION, 78.6 * BILLION, 9 * BILLION),
        (71 * BILLION, 79.9 * BILLION, 9 * BILLION),
        0.041,
    ),
    "Debt": (
        (30 * BILLION, 28.4 * BILLION, 3 * BILLION),
        (32 * BILLION, 29.3 * BILLION, 3 * BILLION),
        -0.063,
    ),
    "Loans": ((0.5 * BILLION, 0.3745 * BILLION, 0), (0.52 * BILLION, 0.39 * BILLION, 0), -0.215),
    "Currency derivatives": (
        (0.01 * BILLION, -0.0235 * BILLION, 0),
        (8 * BILLION, 10.2 * BILLION, 0),
        None,
    ),
}
SECTORS = {
    "Health Care": (12 * BILLION, 13.9 * BILLION, 2 * BILLION),
    "Financials": (12.6 * BILLION, 11.5 * BILLION, 1 * BILLION),
    "Energy": (3.5 * BILLION, 2.9 * BILLION, 0),
    "Information Technology": (9 * BILLION, 10.7 * BILLION, 1 * BILLION),
    "Unclassified": (4 * BILLION, 4.4 * BILLION, 0),
}


def make_payload(name, rows, **extras):
    return Payload(name, 1, datetime(2027, 1, 4, tzinfo=UTC), "v", False, rows, extras)


def make_quarterly_rows(make_rows, quarters=FUND_COUNTS):
    return [
        {"quarter": quarter, "funds_reporting": fund_count, "complete": fund_count > 30, **row}
        for quarter_index, (quarter, fund_count) in enumerate(quarters.items())
        for row in make_rows(quarter_index)
    ]


def make_asset_rows(quarter_index):
    total = sum(values[quarter_index] for values, _, _ in ASSETS.values())
    for label, (values, notionals, change) in ASSETS.items():
        yield {
            "asset_type": label,
            "asset_label": label,
            "market_value_usd": values[quarter_index],
            "gross_notional_usd": notionals[quarter_index],
            "positions_without_notional": 3 * (label == "Currency derivatives"),
            "share": values[quarter_index] / total,
            "like_for_like_change": change,
        }


def make_current_view(rows):
    dates = {"oldest_as_of": "2026-07-31", "newest_as_of": "2026-10-31"}
    return {"current": list(rows), "current_funds": 43, **dates}


def _make_sector_rows(quarter_index):
    return [
        {"sector": name, "market_value_usd": values[quarter_index]}
        for name, values in SECTORS.items()
    ]


def _make_municipal_rows(quarter_index):
    value = (8.9 * BILLION, 8.4 * BILLION, 1.1 * BILLION)[quarter_index]
    return [{"market_value_usd": value, "avg_coupon_pct": 3.81, "distressed_value_usd": 26.8e6}]


def _make_country_row(code, name, pe, value):
    return {
        "country": code,
        "country_name": name,
        "pe": pe,
        "market_cap_usd": value,
        "companies": 90,
    }


def _make_index_row(name, close, *changes):
    spans = dict(zip(("change_1d", "change_1m", "change_ytd", "change_1y"), changes, strict=True))
    return {"index": name, "as_of": "2026-09-30", "close": close, "volatility_1y": 0.122, **spans}


def make_bond_row(issuer, score):
    names = {"issuer": issuer, "title": "SR 5.625% 08/15/2028", "security_id": "X"}
    terms = {"price": 37.28, "spread_bp": 1972.6, "market_value_usd": 17.6e6}
    return names | terms | {"as_of": "2026-09-30", "risk_score": score}


def make_bond_payload(*rows):
    counts = {"bonds": 2712, "bonds_in_default_or_arrears": 61}
    return make_payload("bond_risk_aggregation", list(rows), method="spread", **counts)


def make_payloads():
    assets = make_quarterly_rows(make_asset_rows)
    current_assets = make_current_view(make_asset_rows(1))
    states = [
        {"state": "CA", "market_value_usd": 1.2 * BILLION, "share": 0.143, "as_of": "2026-09-30"}
    ]
    countries = [
        _make_country_row("WORLD", "World", 21.75, 26e12),
        _make_country_row("US", "United States", 24.7, 20e12),
        _make_country_row("JP", "Japan", 16.63, 2e12),
    ]
    indices = [
        _make_index_row("Wilshire 5000", 56874.73, 0.004, 0.053, 0.152, 0.219),
        _make_index_row("S&P 500", 5703.74, -0.002, 0.045, 0.144, 0.217),
        _make_index_row("DAX", 19378.29, -0.011, -0.018, -0.098, -0.073),
    ]
    return [
        make_payload("notional_aggregation", assets, by_quarter=assets, **current_assets),
        make_payload("asset_holdings_trend", assets, **current_assets),
        make_payload(
            "municipal_debt_summary",
            make_quarterly_rows(_make_municipal_rows),
            by_state=states,
            **make_current_view(_make_municipal_rows(1)),
        ),
        make_payload("industry_aggregation", make_quarterly_rows(_make_sector_rows)),
        make_payload("world_pe_aggregation", countries, source_file="companies.csv"),
        make_payload("wilshire_aggregation", indices),
        make_bond_payload(
            make_bond_row("Kelinlux Bancorp", 100), make_bond_row("Olvertrex PLC", 88)
        ),
    ]


def build_fact_registry(language="en"):
    registry = FactRegistry()
    for payload in make_payloads():
        registry.add_facts(build_payload_facts(payload, language))
    return registry


# A placeholder that names no period means the quarter, so the current view's totals come last.
_PLACEHOLDER_FACTS = sorted(
    build_fact_registry().facts.values(), key=lambda fact: "the oldest as of" in fact.text
)


def resolve_placeholders(draft):
    """Replace a placeholder like `<close of the DAX>` with the first matching fact's citation."""

    def resolve_placeholder(match):
        pattern = match[1].replace("...", ".*").replace("(", r"\(")
        return (
            "{"
            + next(fact.id for fact in _PLACEHOLDER_FACTS if re.search(pattern, fact.text))
            + "}"
        )

    return re.sub(r"<([^<>]+)>", resolve_placeholder, draft)
