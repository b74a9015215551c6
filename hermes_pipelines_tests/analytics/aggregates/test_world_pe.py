import csv
import json
import statistics

import msgspec
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from hermes_pipelines.analytics.aggregates import world_pe
from hermes_pipelines.ingest import loader
from hermes_pipelines_tests.analytics.aggregates.fault_injection import refresh_with_corrupted_row

AGGREGATE_NAME = "world_pe_aggregation"


def load_companies(
    pipeline, *lines, file_name="companies.csv", header="Name,Country,Market Cap,Earnings"
):
    path = pipeline.directory / file_name
    path.write_text("\n".join([header, *lines]))
    pipeline.load_files(path)


def compute_expected_figures(companies):
    """Compute the expected row from (market cap, earnings) pairs."""
    value, earnings = map(sum, zip(*companies, strict=True))
    profitable = [
        (market_cap, net_income) for market_cap, net_income in companies if net_income > 0
    ]
    figures = {
        "companies": len(companies),
        "market_cap_usd": value,
        "earnings_usd": earnings,
        "pe": value / earnings if earnings > 0 else None,
        "pe_profitable": None,
        "median_pe": None,
    }
    if profitable:
        figures["pe_profitable"] = sum(market_cap for market_cap, _ in profitable) / sum(
            net_income for _, net_income in profitable
        )
        figures["median_pe"] = statistics.median(
            market_cap / net_income for market_cap, net_income in profitable
        )
    return {name: figure and pytest.approx(figure, rel=1e-9) for name, figure in figures.items()}


def get_figures_by_country(pipeline):
    return {
        row["country"]: {
            name: figure for name, figure in row.items() if not name.startswith("country")
        }
        for row in pipeline.get_rows(AGGREGATE_NAME)
    }


def get_facts(pipeline):
    return pipeline.refresh_aggregate(AGGREGATE_NAME).payload.extras


def read_shared_csv(shared_data, file_name):
    return list(
        csv.DictReader((shared_data / "companies" / file_name).read_text("utf-8").splitlines())
    )


def test_world_pe_selects_forbes_file_and_matches_known_figures(pipeline, shared_data):
    file_name = "forbes_global2000_2025.csv"
    pipeline.load_files(
        *(shared_data / "companies").glob("sp500*"), shared_data / "companies" / file_name
    )
    actual = get_figures_by_country(pipeline)
    expected = {"US": (24.812661, 612), "JP": (13.779299, 180), "DE": (22.086044, 49)}
    for country, (pe, count) in (expected | {"WORLD": (18.741948, 2000)}).items():
        assert (round(actual[country]["pe"], 6), actual[country]["companies"]) == (pe, count)
    lines = read_shared_csv(shared_data, file_name)
    assert actual["WORLD"] == compute_expected_figures(
        [(float(line["Market Value ($)"]), float(line["Profits ($)"])) for line in lines]
    )
    assert len(actual) == 1 + len({line["Headquarters"] for line in lines})
    assert get_facts(pipeline)["source_file"] == file_name


def test_world_pe_of_real_eps_table_counts_share_classes_once(pipeline, shared_data):
    file_name, largest = "sp500_constituents_financials.csv", {}
    for line in read_shared_csv(shared_data, file_name):
        if all(cells := [line["Market Cap"], line["Earnings/Share"], line["Price"]]):
            value, eps, price = map(float, cells)
            name = line["Name"].split(" (Class")[0]
            if eps < 10 * price:  # one line has an EPS of twelve times its price
                largest[name] = max(largest.get(name, ()), (value, eps * value / price))
    pipeline.load_files(shared_data / "companies" / file_name)
    assert get_figures_by_country(pipeline) == {
        "WORLD": compute_expected_figures(list(largest.values()))
    }
    assert get_facts(pipeline)["repeated_lines"] == 3
    assert get_facts(pipeline)["lines_out_of_scale"] == 1


@hypothesis_settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.sampled_from(["US", "JP"]), st.integers(1, 999), st.integers(-50, 50)),
        min_size=1,
        max_size=12,
    )
)
def test_pe_is_ratio_of_totals(pipeline, companies):
    load_companies(
        pipeline,
        *(
            f"Firm {index},{country_code},${market_cap}B,${net_income}B"
            for index, (country_code, market_cap, net_income) in enumerate(companies)
        ),
    )
    assert get_figures_by_country(pipeline) == {
        region: compute_expected_figures(
            [
                (market_cap * 1e9, net_income * 1e9)
                for country_code, market_cap, net_income in companies
                if region in (country_code, "WORLD")
            ]
        )
        for region in {"WORLD", *(country for country, _, _ in companies)}
    }
    loader.unload_sources("companies.csv", pipeline.settings)


def test_earnings_prefer_eps_over_pe(pipeline):
    load_companies(
        pipeline,
        "Stated,US,$100B,$4B,1,10,50",
        "Loss-maker,JP,$100B,,-1,10,",
        "Per share,DE,$100B,,1,10,50",
        "Ratio,FR,$100B,,,10,50",
        "Nothing,GB,$100B,,,10,",
        header="Name,Country,Market Cap,Earnings,EPS,Price,P/E",
    )
    earnings = {
        country: row["earnings_usd"] for country, row in get_figures_by_country(pipeline).items()
    }
    assert earnings == {"WORLD": 6e9, "US": 4e9, "JP": -10e9, "DE": 10e9, "FR": 2e9}
    assert (
        get_facts(pipeline)["companies_from_pe"],
        get_facts(pipeline)["lines_without_figures"],
    ) == (1, 1)


def test_world_pe_excludes_derived_earnings_out_of_scale(pipeline):
    load_companies(
        pipeline,
        "Alder,US,$600B,,5,150",
        "Birch,US,$400B,,4,80",
        "Reverse split,US,$2M,,-30000,1.5",
        "Receipt,US,$1B,,150,10",
        "Stated loss,JP,$1M,-$25M,-30000,1.5",
        header="Name,Country,Market Cap,Income,EPS (ttm),Price",
    )
    figures, facts = get_figures_by_country(pipeline), get_facts(pipeline)
    assert (figures["US"]["pe"], figures["JP"]["earnings_usd"]) == (25, -25e6)
    assert facts["lines_out_of_scale"] == 2
    assert facts["companies_out_of_scale"] == ["Receipt", "Reverse split"]


@pytest.mark.parametrize(
    ("last_line", "expected_us_pe", "expected_countries"),
    [
        ("Cedar,US,$100B,", None, ["US", "WORLD"]),
        ("Cedar,US,$100B,neg.", None, ["US", "WORLD"]),
        ("Cedar,US,$100B,-10", 70, []),
        ("Alder Class B,US,$600B,", 30, []),
        ("Cedar,US,,", 30, []),
    ],
)
def test_world_pe_is_null_where_blank_ratios_hide_losses(
    pipeline, last_line, expected_us_pe, expected_countries
):
    lines = ("Alder,US,$600B,30", "Birch,JP,$400B,20", last_line)
    load_companies(pipeline, *lines, header="Name,Country,Market Cap,P/E")
    figures = get_figures_by_country(pipeline)
    assert (figures["US"]["pe"], figures["JP"]["pe"]) == (expected_us_pe, 20)
    assert (figures["WORLD"]["pe"] is None) == (expected_us_pe is None)
    assert figures["WORLD"]["pe_profitable"] == 25
    assert get_facts(pipeline)["countries_with_unknown_losses"] == expected_countries


def test_deduplication_merges_share_classes_but_not_companies_with_same_name(pipeline):
    share_class_pairs = [
        ("Alphabet Inc. (Class A),GOOGL,US,", "ALPHABET INC-CL C,GOOG,US,"),
        ("Volkswagen AG,VOW,DE,", "Volkswagen AG Pref,VOW3,DE,"),
        ("Berkshire Hathaway A,BRK.A,US,", "Berkshire Hathaway B,BRK-B,US,"),
        ("Fox,FOXA,US,1754301", "Twenty-First,FOX,US,1754301"),
    ]
    distinct_companies = [
        *("Merck,MRK,US,", "Merck,MRK,DE,", "Santander,SAN,,", "Sanofi,SAN,,"),
        *("First Bancorp,FBP,US,1057706", "First Bancorp,FBNC,US,811589"),
        *("Company A,,US,", "Company B,,US,", "Preferred Bank,,US,"),
    ]
    lines = [
        f"{line},$10B,$1B"
        for line in [*distinct_companies, *(first for first, _ in share_class_pairs)]
    ]
    lines += [f"{second},$9B,$1B" for _, second in share_class_pairs]
    load_companies(pipeline, *lines, header="Name,Ticker,Country,CIK,Market Cap,Earnings")
    assert get_figures_by_country(pipeline)["WORLD"] == compute_expected_figures(
        [(10e9, 1e9)] * (len(share_class_pairs) + len(distinct_companies))
    )


def test_world_pe_counts_missing_or_unknown_country_under_world_only(pipeline, redis):
    load_companies(pipeline, "A,Korea,$10B,$1B", "B,Atlantis,$20B,$1B", "C,,$30B,$1B")
    pipeline.refresh_aggregate(AGGREGATE_NAME)
    rows = json.loads(redis.get("analytics:world_pe_ratios"))
    assert [(row["country"], row["country_name"], row["pe"]) for row in rows] == [
        ("WORLD", "World", 20),
        ("KR", "South Korea", 10),
    ]
    meta = json.loads(redis.get("analytics:world_pe_ratios:meta"))
    assert (meta["companies_without_country"], meta["unknown_countries"]) == (2, ["Atlantis"])


def test_select_source_prefers_configured_file_then_most_companies(pipeline):
    load_companies(pipeline, "A,US,$10B,$1B", "B,US,$10B,$1B", file_name="full.csv")
    load_companies(pipeline, "A,US,$30B,$1B", "B,US,$9B,", "C,US,$9B,", file_name="long.csv")
    assert (get_facts(pipeline)["source_file"], pipeline.get_column("pe", AGGREGATE_NAME)) == (
        "full.csv",
        [10, 10],
    )
    pipeline.settings = msgspec.structs.replace(pipeline.settings, pe_file="Long.csv")
    assert (get_facts(pipeline)["source_file"], pipeline.get_column("pe", AGGREGATE_NAME)) == (
        "long.csv",
        [30, 30],
    )
    pipeline.settings = msgspec.structs.replace(pipeline.settings, pe_file="gone.csv")
    assert "name one of: full.csv, long.csv" in pipeline.refresh_aggregate(AGGREGATE_NAME).detail


def test_world_pe_without_earnings_reports_no_input(pipeline):
    load_companies(pipeline, "A,Energy", header="Name,Sector")
    publish_result = pipeline.refresh_aggregate(AGGREGATE_NAME)
    assert (publish_result.status, "Market Cap and Earnings" in publish_result.detail) == (
        "no input",
        True,
    )


@pytest.mark.parametrize(
    ("overrides", "check_name"),
    [
        ({"companies": 3}, "reconciles_with_source"),
        ({"market_cap_usd": 80e9, "earnings_usd": 8e9}, "reconciles_with_source"),
        ({"pe": (10 / 3 + 30) / 2}, "is_ratio_of_totals"),
    ],
)
def test_world_pe_checks_detect_corrupted_row(pipeline, overrides, check_name):
    load_companies(pipeline, "A,US,$10B,$3B", "B,US,$30B,$1B")
    failed_checks = [
        name
        for name, messages in refresh_with_corrupted_row(pipeline, world_pe, overrides).items()
        if messages
    ]
    assert failed_checks == [check_name]
