import pytest

from hermes_pipelines_tests.ingest.nport.builders import build_contract_xml
from hermes_pipelines_tests.pipeline_harness import build_derivative, build_holding

TREND = "asset_holdings_trend"


def test_like_for_like_change_excludes_funds_missing_from_either_quarter(pipeline):
    pipeline.load_files(
        pipeline.write_filing(
            build_holding(100), build_holding(-10, "DE"), fund=1, on="2025-01-31"
        ),
        pipeline.write_filing(build_holding(50), fund=2, on="2025-03-31"),
        pipeline.write_filing(build_holding(7000), fund=3, on="2025-03-31"),
        pipeline.write_filing(build_holding(120), build_holding(-5, "DE"), fund=1, on="2025-04-30"),
        pipeline.write_filing(build_holding(60, "DBT"), fund=2, on="2025-06-30"),
        pipeline.write_filing(build_holding(9000), fund=4, on="2025-06-30"),
        pipeline.write_filing(build_holding(1), fund=1, on="2025-10-31"),
    )
    changes = {
        (row["quarter"], row["asset_type"]): row["like_for_like_change"]
        for row in pipeline.get_rows(TREND)
    }
    assert changes == {
        ("2025Q1", "DE"): None,
        ("2025Q1", "EC"): None,
        ("2025Q2", "DBT"): None,
        ("2025Q2", "DE"): 0.5,  # a smaller short position is an increase
        ("2025Q2", "EC"): pytest.approx(120 / 150 - 1),
        ("2025Q4", "EC"): None,  # the previous quarter is missing
    }


def test_complete_flag_requires_80_percent_of_fullest_quarter_within_year(pipeline):
    fund_counts = {"2023-03-31": 5, "2023-06-30": 4, "2024-03-31": 3, "2025-06-30": 1}
    pipeline.load_files(
        *(
            pipeline.write_filing(build_holding(1), fund=fund, on=period)
            for period, fund_count in fund_counts.items()
            for fund in range(fund_count)
        )
    )
    assert pipeline.get_column("complete", TREND) == [True, True, False, True]
    assert pipeline.get_column("funds_reporting", TREND) == [5, 4, 3, 1]


def test_fund_shares_are_reported_separately(pipeline):
    future = build_contract_xml("futrDeriv", "FUT", notionalAmt=1, curCd="USD")
    pipeline.load_filing(
        build_holding(60),
        build_holding(30, issuerCat="RF"),
        build_derivative(future, "DE", 10, issuerCat="RF"),
    )
    assert pipeline.get_column("fund_shares_usd", TREND) == [0, 30]
    assert pipeline.get_column("share", TREND) == [0.1, 0.9]


def test_like_for_like_change_tracks_renamed_fund(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_holding(100), on="2025-03-31", seriesName="Old Name"),
        pipeline.write_filing(build_holding(110), on="2025-06-30", seriesName="New Name"),
    )
    assert pipeline.get_column("like_for_like_change", TREND) == [None, pytest.approx(0.1)]
