"""Compute each bundled question's expected rows from the sample files, without a graph.

`python -m hermes_pipelines_tests.query.text2cypher.expected_rows` writes them to expected.json.
Each result has only the columns that its question asks for.
"""

import json
import tempfile
from collections import Counter, defaultdict
from math import fsum
from pathlib import Path
from types import SimpleNamespace

from hermes_pipelines_tests.oracle.coverage import select_current_filings
from hermes_pipelines_tests.query.text2cypher import portfolios


def compute_expected_rows(directory):
    filings = sorted(
        portfolios.read_portfolios(directory), key=lambda filing: (filing.day, filing.fund)
    )
    current = select_current_filings(filings)
    quarterly = list({(filing.fund, filing.quarter): filing for filing in filings}.values())
    tables = _compute_filing_results(filings, current, quarterly) | _compute_holding_results(
        current
    )
    tables |= _compute_entity_results(filings, current, quarterly)
    return {
        name: [dict(zip(columns.split(), map(_round_float, row), strict=True)) for row in rows]
        for name, (columns, rows) in sorted(tables.items())
    }


def _compute_filing_results(filings, current, quarterly):
    newest_quarter = max(filing.quarter for filing in filings)
    latest = list({filing.fund: filing for filing in filings}.values())
    previous = {filing.fund: filing for filing in filings if filing not in latest}
    changes = [
        (filing.name, filing.net_assets - prior.net_assets)
        for filing in current
        if (prior := previous.get(filing.fund))
    ]
    return {
        "fund_count": ("funds", [[len(current)]]),
        "loaded_fund_count": ("funds", [[len(latest)]]),
        "fund_list": ("fund", [[filing.name] for filing in current]),
        "largest_funds": (
            "fund",
            _rank_names(5, [(filing.name, filing.net_assets) for filing in current]),
        ),
        "total_net_assets": ("net_assets", [[fsum(filing.net_assets for filing in current)]]),
        "funds_over_a_billion": ("funds", [[sum(filing.net_assets > 1e9 for filing in current)]]),
        "registrants": ("registrant net_assets", _sum_by_key(current, "registrant", "net_assets")),
        "latest_period": ("period_end_date", [[filings[-1].day]]),
        "funds_by_quarter": (
            "quarter funds",
            Counter(filing.quarter for filing in quarterly).items(),
        ),
        "amendments": (
            "fund as_of",
            [(filing.name, filing.day) for filing in filings if filing.is_amendment],
        ),
        "stale_funds": (
            "fund",
            [[filing.name] for filing in latest if filing.quarter != newest_quarter],
        ),
        "net_assets_by_quarter": (
            "quarter net_assets",
            _sum_by_key(quarterly, "quarter", "net_assets"),
        ),
        "fund_growth": ("fund change_usd", changes),
    }


def _compute_holding_results(current):
    positions = _flatten_positions(current)
    direct = [position for position in positions if not position.is_derivative]
    derivatives = [position for position in positions if position.is_derivative]
    bonds = [position for position in positions if position.asset_type == "DBT"]
    long_bonds = [
        position for position in bonds if position.value > 0 and position.coupon is not None
    ]
    holder_counts = Counter(
        issuer
        for issuer, _ in {
            (position.issuer, position.fund) for position in direct if position.issuer
        }
    )
    shares = [
        (position.title, 100 * position.value / position.net_assets)
        for position in direct
        if position.value is not None
    ]
    euro_funds = {position.fund for position in direct if position.currency == "EUR"}
    derivative_counts = Counter(position.fund for position in derivatives)
    equity = dict(_sum_by_key(_filter_items(positions, asset_type="EC"), "fund"))
    years = [
        SimpleNamespace(year=position.maturity.year, value=position.value)
        for position in bonds
        if position.maturity
    ]
    defaults = dict.fromkeys(
        (position.title, position.fund, position.name)
        for position in positions
        if position.in_default
    )
    return {
        "position_count": ("positions", [[len(positions)]]),
        "positions_by_fund": (
            "fund positions",
            [(filing.name, len(filing.positions)) for filing in current],
        ),
        "total_value": ("value_usd", [[_sum_amounts(positions)]]),
        "value_by_asset_type": ("asset_type value_usd", _sum_by_key(positions, "asset_type")),
        "largest_securities": ("security", _rank_names(10, _sum_by_key(direct, "title"))),
        "top_issuers": ("issuer", _rank_names(10, _sum_by_key(direct, "issuer"))),
        "widely_held": (
            "issuer",
            sorted([issuer] for issuer, count in holder_counts.items() if count > len(current) / 2),
        ),
        "issuer_count": ("issuers", [[len(holder_counts)]]),
        "issuer_types": ("issuer_type value_usd", _sum_by_key(direct, "issuer_type")),
        "concentration": (
            "percent_of_net_assets",
            _rank_names(5, [(percent, percent) for _, percent in shares]),
        ),
        "countries": ("country value_usd", _sum_by_key(direct, "country")),
        "japan": ("fund value_usd", _sum_by_fund(_filter_items(direct, country="JP"))),
        "foreign_funds": (
            "funds",
            [[len({position.fund for position in direct if position.country != "US"})]],
        ),
        "currencies": ("currency value_usd", _sum_by_key(direct, "currency")),
        "euro_net_assets": (
            "net_assets",
            [[fsum(filing.net_assets for filing in current if filing.fund in euro_funds)]],
        ),
        "sectors": (
            "sector value_usd",
            _sum_by_key([position for position in direct if position.sector], "sector"),
        ),
        "technology": (
            "fund",
            _rank_names(3, _sum_by_fund(_filter_items(direct, sector="Information Technology"))),
        ),
        "treasuries": ("fund value_usd", _sum_by_fund(_filter_items(direct, issuer_type="UST"))),
        "municipal_issuers": (
            "issuer",
            _rank_names(5, _sum_by_key(_filter_items(direct, issuer_type="MUN"), "issuer")),
        ),
        "equity_share": (
            "fund percent_of_net_assets",
            [
                (filing.name, 100 * equity.get(filing.fund, 0) / filing.net_assets)
                for filing in current
            ],
        ),
        "derivative_users": (
            "fund positions",
            [
                (filing.name, derivative_counts[filing.fund])
                for filing in current
                if derivative_counts[filing.fund]
            ],
        ),
        "no_derivatives": (
            "fund",
            [[filing.name] for filing in current if not derivative_counts[filing.fund]],
        ),
        "derivative_notional": (
            "asset_type notional_usd",
            _sum_by_key(derivatives, "asset_type", "notional"),
        ),
        "shorts": ("fund value_usd", _sum_by_fund(_filter_items(direct, is_short=True))),
        "defaults": ("security fund", [(title, name) for title, _, name in defaults]),
        "coupon": (
            "coupon_percent",
            [
                [
                    fsum(position.value * position.coupon for position in long_bonds)
                    / _sum_amounts(long_bonds)
                ]
            ],
        ),
        "maturities": ("year value_usd", _sum_by_key(years, "year")),
        "mortgages": (
            "value_usd",
            [[_sum_amounts(_filter_items(positions, asset_type="ABS-MBS"))]],
        ),
    }


def _compute_entity_results(filings, current, quarterly):
    positions = _flatten_positions(current)
    direct = _filter_items(positions, is_derivative=False)
    quarterly_positions = _filter_items(_flatten_positions(quarterly), is_derivative=False)
    [security_title] = {position.title for position in direct if position.ticker == "GNSW"}
    first_issuers, second_issuers = (
        {position.issuer for position in _filter_items(direct, name=f"{name} Multi-Asset Fund")}
        for name in ("Abovspan", "Olvismark")
    )
    international = _filter_items(direct, name="Abovspan International Equity Fund")
    on_date = _filter_items(filings, name="Olvismark Core Bond Fund", day="2026-04-30")
    global_bonds = _filter_items(positions, name="Galanbrook Global Bond Fund")
    eldescope = _filter_items(direct, issuer="Eldescope Software Inc")
    contracts = _filter_items(positions, is_derivative=True, issuer="Noxarcrest Securities LLC")
    return {
        "holders": (
            "fund value_usd",
            _sum_by_fund(_filter_items(direct, issuer="Belivpeak Software Inc")),
        ),
        "holder_count": ("funds", [[len({position.fund for position in eldescope})]]),
        "issuer_history": (
            "quarter value_usd",
            _sum_by_key(
                _filter_items(quarterly_positions, issuer="Tessovgate Motors Inc"), "quarter"
            ),
        ),
        "ticker": (
            "shares",
            [[_sum_amounts(_filter_items(direct, title=security_title), "balance")]],
        ),
        "fund_top_issuers": ("issuer", _rank_names(3, _sum_by_key(international, "issuer"))),
        "fund_on_a_date": ("net_assets", [[filing.net_assets] for filing in on_date]),
        "overlap": ("issuer", [[issuer] for issuer in sorted(first_issuers & second_issuers)]),
        "counterparty": ("positions", [[len(contracts)]]),
        "past_quarter": (
            "value_usd",
            [[_sum_amounts(_filter_items(quarterly_positions, quarter="2026Q1", country="GB"))]],
        ),
        "maturing": (
            "value_usd",
            [
                [
                    _sum_amounts(
                        position
                        for position in global_bonds
                        if position.maturity and position.maturity.year < 2030
                    )
                ]
            ],
        ),
    }


def _flatten_positions(filings):
    return [
        SimpleNamespace(**vars(filing), **vars(position))
        for filing in filings
        for position in filing.positions
    ]


def _filter_items(items, **expected):
    return [item for item in items if expected.items() <= vars(item).items()]


def _sum_amounts(items, amount_field="value"):
    return fsum(getattr(item, amount_field) or 0 for item in items)


def _sum_by_key(items, key, amount_field="value"):
    groups = defaultdict(list)
    for item in items:
        groups[getattr(item, key)].append(item)
    return [(name, _sum_amounts(group, amount_field)) for name, group in groups.items()]


def _sum_by_fund(positions):
    names = {position.fund: position.name for position in positions}
    return [(names[fund], value) for fund, value in _sum_by_key(positions, "fund")]


def _rank_names(count, pairs):
    return [[name] for name, _ in sorted(pairs, key=lambda pair: -pair[1])[:count]]


def _round_float(value):
    return round(value, 4) if isinstance(value, float) else value


if __name__ == "__main__":
    from hermes_pipelines.query.questions import evaluation

    with tempfile.TemporaryDirectory() as temporary_directory:
        evaluation.write_sample_files(Path(temporary_directory))
        tables = compute_expected_rows(Path(temporary_directory))
    entries = (
        f'"{name}": [\n  ' + ",\n  ".join(map(json.dumps, rows)) + "\n]"
        for name, rows in tables.items()
    )
    Path(evaluation.__file__).with_name("expected.json").write_text(
        "{\n" + ",\n".join(entries) + "\n}\n"
    )
