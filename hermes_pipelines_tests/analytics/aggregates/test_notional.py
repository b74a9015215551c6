import pytest

from hermes_pipelines_tests.ingest.nport.builders import build_contract_xml
from hermes_pipelines_tests.pipeline_harness import (
    build_currency_xml,
    build_derivative,
    build_holding,
)

EURO_RATE_HOLDING = build_holding(1, "RE", build_currency_xml("EUR", 0.8), curCd=None)


def build_forward(bought, bought_currency, sold, sold_currency):
    return build_contract_xml(
        "fwdDeriv",
        "FWD",
        amtCurSold=sold,
        curSold=sold_currency,
        amtCurPur=bought,
        curPur=bought_currency,
    )


def build_future(amount, currency="USD"):
    return build_contract_xml("futrDeriv", "FUT", notionalAmt=amount, curCd=currency)


def build_option(underlying=None, **terms):
    nested = underlying and f"<nestedDerivInfo>{underlying}</nestedDerivInfo>"
    terms = {"descRefInstrmnt": nested, "shareNo": 100, "exercisePrice": 7} | terms
    return build_contract_xml("optionSwaptionWarrantDeriv", "OPT", **terms)


OTHER_DERIVATIVE = build_contract_xml(
    "othDeriv",
    "OTH",
    notionalAmts='<notionalAmt amt="40" curCd="EUR"/><notionalAmt amt="999" curCd="USD"/>',
)
NOTIONAL_CASES = {
    "forward, dollars bought": (build_derivative(build_forward(500, "USD", 1, "EUR")), 500),
    "forward, dollars sold": (build_derivative(build_forward(1, "EUR", -600, "USD")), 600),
    "forward with no dollar leg": (build_derivative(build_forward(80, "EUR", 5, "JPY")), 100),
    "short future in euros": (build_derivative(build_future(-160, "EUR")), 200),
    "other derivative": (build_derivative(OTHER_DERIVATIVE), 50),
    "option on a future, once": (
        build_derivative(build_option(underlying=build_future(900)), "DE"),
        900,
    ),
    "equity option": (build_derivative(build_option(), "DE", balance=-3), 2100),
    "principal in euros": (
        build_holding(
            5, "DBT", build_currency_xml("EUR", 0.8), curCd=None, units="PA", balance=400
        ),
        500,
    ),
    "shares sold short": (build_holding(-70), 70),
    "a hundred times the fund": (build_derivative(build_future(100_000)), 100_000),
    "over a hundred times the fund": (build_derivative(build_future(100_001)), None),
    "no exchange rate": (build_derivative(build_future(5, "JPY")), None),
    "interest rate option with no contract": (build_derivative(build_option()), None),
    "nested forward with no amounts": (
        build_derivative(build_option(underlying=build_forward("N/A", "USD", "N/A", "EUR")), "DE"),
        None,
    ),
    "derivative with no terms": (build_holding(5, "DCR"), None),
    "value not available": (build_holding("N/A"), None),
}


def test_notional_is_computed_for_each_position_type(pipeline):
    """Load each case as a separate period of a fund with $1,000 of net assets."""
    years = {name: 2000 + index for index, name in enumerate(NOTIONAL_CASES)}
    pipeline.load_files(
        *(
            pipeline.write_filing(
                position, EURO_RATE_HOLDING, on=f"{years[name]}-01-31", net_assets=1000
            )
            for name, (position, _) in NOTIONAL_CASES.items()
        )
    )
    actual_by_year = {
        int(row["period_end_date"][:4]): (
            row["gross_notional_usd"],
            row["positions_without_notional"],
        )
        for row in pipeline.get_rows()
        if row["asset_type"] != "RE"
    }
    assert {name: actual_by_year[year] for name, year in years.items()} == {
        name: (0, 1) if notional is None else (notional, 0)
        for name, (_, notional) in NOTIONAL_CASES.items()
    }


@pytest.mark.parametrize(
    ("rates", "notional"),
    [((150, 150, 1 / 150), 2), ((100, 200), 2), ((150, 1 / 150), 0)],
    ids=["one inverted rate moves nothing", "two close rates meet", "two far rates give none"],
)
def test_exchange_rate_is_the_median_over_filings(pipeline, rates, notional):
    yen_holdings = [
        build_holding(1, extra=build_currency_xml("JPY", f"{rate:f}"), curCd=None) for rate in rates
    ]
    # The last filer reports its rate many times, but counts once in the median.
    files = [
        pipeline.write_filing(*[position] * (1 + 9 * fund), fund=fund)
        for fund, position in enumerate(yen_holdings)
    ]
    pipeline.load_files(
        *files, pipeline.write_filing(build_derivative(build_future(300, "JPY")), fund=9)
    )
    assert pipeline.get_column("gross_notional_usd")[0] == notional


def test_notional_is_not_capped_by_negative_net_assets(pipeline):
    pipeline.load_filing(build_derivative(build_future(5000)), net_assets=-1)
    assert pipeline.get_column("gross_notional_usd") == [5000]


def test_period_merges_report_dates_in_same_month(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_holding(1), on="2025-01-30"),
        pipeline.write_filing(build_holding(2), fund=2, on="2025-01-31"),
        pipeline.write_filing(fund=3, on="2025-01-31"),
    )
    [row] = pipeline.get_rows()
    assert (row["period_end_date"], row["funds"], row["funds_reporting"]) == ("2025-01-31", 2, 3)


def test_by_quarter_counts_monthly_filer_once(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_holding(1), on="2025-01-31"),
        pipeline.write_filing(build_holding(2), on="2025-02-28"),
    )
    assert pipeline.get_column("gross_notional_usd", table="by_quarter") == [2]


def test_notional_of_empty_filing_publishes_no_rows(pipeline):
    pipeline.load_filing()
    assert pipeline.get_rows() == []
