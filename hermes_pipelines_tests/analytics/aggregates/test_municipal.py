import pytest

from hermes_pipelines.analytics.aggregates.municipal_states import infer_state
from hermes_pipelines_tests.ingest.nport.builders import build_elements
from hermes_pipelines_tests.pipeline_harness import build_holding

MUNICIPAL = "municipal_debt_summary"


def build_municipal_bond(
    value, name="OHIO ST", coupon=5, maturity="2029-03-31", default="N", **overrides
):
    terms = build_elements(
        maturityDt=maturity, couponKind="Fixed", annualizedRt=coupon, isDefault=default
    )
    overrides = {"issuerCat": "MUN", "units": "PA", "balance": 100, "lei": "N/A"} | overrides
    overrides = {"cusip": "N/A", "identifiers": ""} | overrides
    return build_holding(value, "DBT", f"<debtSec>{terms}</debtSec>", name=name, **overrides)


def test_averages_are_weighted_by_positive_value_and_skip_unknown_terms(pipeline):
    pipeline.load_filing(
        build_municipal_bond(100, coupon=2, maturity="2029-03-31"),
        build_municipal_bond(300, coupon=6, maturity="2033-03-31", default="Y"),
        build_municipal_bond(-50, coupon=90),
        build_municipal_bond(600, coupon="N/A", maturity="9999-12-31", units="NS"),
        build_municipal_bond(5000, issuerCat="CORP"),
    )
    [row] = pipeline.get_rows(MUNICIPAL)
    assert (row["positions"], row["market_value_usd"], row["par_usd"]) == (4, 950, 300)
    assert (row["avg_coupon_pct"], row["avg_years_to_maturity"]) == (5, 7)
    assert row["positions_without_notional"] == 1
    assert row["distressed_value_usd"] == 300


def test_rankings_use_latest_filing_of_each_fund_however_old(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_municipal_bond(40, "KENTUCKY ST"), fund=1, on="2022-12-31"),
        pipeline.write_filing(build_municipal_bond(4, "TEXAS ST"), fund=2, on="2025-06-30"),
        pipeline.write_filing(build_municipal_bond(900), fund=3, on="2025-03-31"),
        pipeline.write_filing(build_holding(900), fund=3, on="2025-06-30"),
    )
    rows = pipeline.get_rows(MUNICIPAL, "by_state")
    assert [(row["state"], row["market_value_usd"], row["as_of"]) for row in rows] == [
        ("KY", 40, "2022-12-31"),
        ("TX", 4, "2025-06-30"),
    ]


def test_rankings_span_staggered_months_and_count_each_fund_once(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_municipal_bond(1), fund=1, on="2025-02-28"),
        pipeline.write_filing(build_municipal_bond(20, "Ohio St."), fund=1, on="2025-04-30"),
        pipeline.write_filing(
            build_municipal_bond(300, "Utah St", maturity="2025-06-30"), fund=2, on="2025-03-31"
        ),
        pipeline.write_filing(
            build_municipal_bond(5, "OHIO ST", maturity="N/A"), fund=3, on="2025-02-28"
        ),
    )
    issuers = pipeline.get_rows(MUNICIPAL, "top_issuers")
    assert [(row["issuer"], row["funds"], row["market_value_usd"]) for row in issuers] == [
        ("Utah St", 1, 300),
        ("Ohio St.", 2, 25),
    ]
    assert pipeline.get_column("maturity", MUNICIPAL, "by_maturity") == [
        "Under 1 year",
        "3 to 5 years",
        "Unknown",
    ]


def test_top_issuers_assign_security_to_lei_that_most_funds_give(pipeline):
    majority_lei, minority_lei = "549300G6KNDK44WUN559", "HWUPKR0MPOU8FGXBT394"
    leis_by_fund = [[majority_lei], [majority_lei], [minority_lei] * 3, ["N/A"], ["N/A"], ["N/A"]]
    pipeline.load_files(
        *(
            pipeline.write_filing(
                *(build_municipal_bond(10, lei=lei, cusip="677522AB1") for lei in leis), fund=fund
            )
            for fund, leis in enumerate(leis_by_fund)
        )
    )
    [row] = pipeline.get_rows(MUNICIPAL, "top_issuers")
    assert (row["issuer_id"], row["funds"], row["market_value_usd"]) == (majority_lei, 6, 80)


def test_municipal_summary_without_holdings_publishes_empty_tables(pipeline):
    pipeline.load_filing(build_holding(1))
    assert pipeline.get_rows(MUNICIPAL) == pipeline.get_rows(MUNICIPAL, "by_state") == []


@pytest.mark.parametrize(
    ("description", "expected_state"),
    [
        ("KENTUCKY ST PPTY & BLDGS COMMN|KYSFAC 0", "KY"),
        ("Louisville KY Wtr Rev|", "KY"),
        ("LOS ANGELES CALIF DEPT WTR|", "CA"),
        ("NEW YORK N Y CITY TRANSITIONAL FIN|", "NY"),
        ("New York City Municipal Water|", "NY"),
        ("West Virginia Hospital Finance Authority|", "WV"),
        ("Washington County, Oregon School District|", "OR"),
        ("Indiana County PA Hospital Authority|", "PA"),
        ("KANSAS CITY MO INDL DEV AUTH|", "MO"),
        ("Oklahoma City Airport Trust|", "OK"),
        ("Washington D.C. Metropolitan Area Transit|", "DC"),
        ("City of Portland, OR|Sewer Revenue", "OR"),
        ("Port Washington Union Free School District NY|", "NY"),
        ("MASS ST WTR RES AUTH|", "MA"),
        ("Metropolitan Pier Authority|Illinois, Series CA", "IL"),
        ("TEXAS ST PUBLIC FINANCE AUTH MO|", "TX"),
        ("Port Authority of New York & New Jersey|", "Unknown"),
        ("Lower Colorado River Authority|", "Unknown"),
        ("Harris Co Municipal Utility District|", "Unknown"),
        ("Northside Ind SD|GO UT, callable in 0 or later", "Unknown"),
        ("La Mesa Water District|", "Unknown"),
        ("Washington County Hospital|", "Unknown"),
    ],
)
def test_infer_state_returns_named_state_or_unknown(description, expected_state):
    assert infer_state(description) == expected_state


def test_average_maturity_treats_1900_as_placeholder(pipeline):
    pipeline.load_filing(
        build_municipal_bond(100, maturity="2029-03-31"),
        build_municipal_bond(100, maturity="1900-01-01"),
    )
    assert pipeline.get_column("avg_years_to_maturity", MUNICIPAL) == [4]


@pytest.mark.parametrize("description", ["INDIANA PA", "PHOENIX IMPT CORP (LOC BANK OF NEW YORK)"])
def test_infer_state_ignores_town_or_bank_named_after_state(description):
    assert infer_state(description) == "Unknown"
