"""Test the limits, checks and incremental updates of the four fund aggregates."""

import pytest

from hermes_pipelines.analytics.aggregates import (
    counterparty_exposure,
    fund_flow_trend,
    fund_risk_ranking,
    top_holdings,
)
from hermes_pipelines_tests.analytics.aggregates.fault_injection import refresh_with_corrupted_row
from hermes_pipelines_tests.analytics.tools.harness import build_security
from hermes_pipelines_tests.pipeline_harness import FUND_AGGREGATES, build_derivative

FLOWS = "".join(f'<mon{n}Flow sales="3" reinvestment="1" redemption="-5"/>' for n in (1, 2, 3))


def build_shares(balance, price=10, **overrides):
    return build_security("Alder Inc", balance * price, "33333A101", balance=balance, **overrides)


def load_with_flows(pipeline, *positions, **options):
    path = pipeline.write_filing(*positions, **options)
    path.write_text(path.read_text().replace("</fundInfo>", f"{FLOWS}</fundInfo>"))
    pipeline.load_files(path)


@pytest.mark.parametrize(
    ("module", "column", "check"),
    [
        (fund_flow_trend, "net_flow_usd", "reconciles_with_source"),
        (counterparty_exposure, "value_usd", "reconciles_with_source"),
        (top_holdings, "value_usd", "reconciles_with_source"),
        (fund_risk_ranking, "value", "ranks_follow_values"),
    ],
)
def test_check_rejects_wrong_amount(pipeline, module, column, check):
    load_with_flows(pipeline, build_shares(100), build_derivative("", value=7))
    assert refresh_with_corrupted_row(pipeline, module, {column: 123.0})[check]


def test_current_view_aggregates_are_empty_after_final_filing(pipeline):
    load_with_flows(pipeline, build_shares(100), on="2024-12-31")
    load_with_flows(pipeline, isFinalFiling="Y")
    assert pipeline.get_column("fund_category", "fund_flow_trend") == ["equity"] * 6
    assert [pipeline.get_rows(name) for name in FUND_AGGREGATES[1:]] == [[], [], []]


def test_counterparty_exposure_counts_derivative_of_any_asset_type(pipeline):
    pipeline.load_filing(build_derivative('<othDeriv derivCat="OTH"/>', "EC", 7))
    [row] = pipeline.get_rows("counterparty_exposure")
    assert (row["counterparty"], row["value_usd"], row["positions_without_notional"]) == (
        ("Unknown", 7, 1)
    )


def test_top_holdings_compares_only_recent_and_close_filings(pipeline):
    periods = {
        1: ("2024-11-30", "2025-03-31"),
        2: ("2024-10-31", "2025-03-31"),
        3: ("2024-06-30", "2024-09-30"),
        4: ("2024-05-31", "2024-08-31"),
    }
    pipeline.load_files(
        *(
            pipeline.write_filing(build_shares(10**fund * (index + 1)), fund=fund, on=day)
            for fund, days in periods.items()
            for index, day in enumerate(days)
        )
    )
    assert pipeline.get_column("traded_usd", "top_holdings", "most_bought") == [10 * (10 + 1000)]


def test_top_holdings_updates_when_either_filing_of_pair_changes(pipeline):
    def refresh_trades():
        return pipeline.get_column("traded_usd", "top_holdings")

    pipeline.load_filing(build_shares(100))
    assert refresh_trades() == [None]
    pipeline.load_files(
        pipeline.write_filing(build_shares(90), on="2024-12-31"),
        pipeline.write_filing(build_shares(50), fund=2, on="2024-12-31"),
        pipeline.write_filing(build_shares(51), fund=2),
    )
    assert refresh_trades() == [110]
    pipeline.load_filing(build_shares(80), on="2024-12-31", form="NPORT-P/A")
    assert refresh_trades() == [210]
    pipeline.load_filing(build_shares(70), form="NPORT-P/A")
    assert refresh_trades() == [-90]
    partitions = set(pipeline.settings.data_dir.rglob("partials/position_changes/*"))
    pipeline.load_filing(build_shares(1), on="2023-12-31")
    assert refresh_trades() == [-90]
    assert set(pipeline.settings.data_dir.rglob("partials/position_changes/*")) == partitions
