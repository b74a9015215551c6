"""Check the generated fund-level figures against the positions, reading the zips with pandas."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.ingest.loader import load_files
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import SAMPLE_MARKER, Settings
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.sample.dataframes import read_filings, read_table

SAMPLE = SampleGenerator(fund_count=24, quarter_count=4, mean_positions=150, part_count=3)
REPORT_KEY = ["CIK", "SERIES_LEI", "REPORT_DATE", "SUB_TYPE", "FILING_DATE"]


@pytest.fixture(scope="module")
def zip_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("zips")
    return [SAMPLE.write_quarter(directory, quarter) for quarter in SAMPLE.quarter_names]


@pytest.fixture(scope="module")
def filings(zip_paths):
    frame = read_filings(zip_paths)
    return frame.assign(report=frame.groupby(REPORT_KEY).ngroup())


@pytest.fixture(scope="module")
def reports(filings):
    return filings.drop_duplicates("report").set_index("report").sort_index()


@pytest.fixture(scope="module")
def holdings(zip_paths, filings):
    frame = read_table(zip_paths, "FUND_REPORTED_HOLDING").merge(
        filings[["ACCESSION_NUMBER", "report", "SERIES_LEI", "SUB_TYPE", "quarter"]]
    )
    return frame.assign(value=parse_numbers(frame.CURRENCY_VALUE).fillna(0))


def parse_numbers(texts):
    return texts.replace("", "nan").astype(float)


def sum_columns(frame, pattern):
    return parse_numbers(frame.filter(regex=pattern)).sum(axis=1)


def test_balance_sheet_agrees_with_positions(reports, holdings):
    long_value = holdings.value.clip(lower=0).groupby(holdings.report).sum()
    short_value = holdings.value.clip(upper=0).groupby(holdings.report).sum()
    assets, liabilities, net_assets, cash, borrowings = (
        sum_columns(reports, pattern)
        for pattern in ("TOTAL_ASSETS", "TOTAL_LIAB", "NET_ASSETS", "^CASH_NOT", "_PAY_")
    )
    assert np.allclose(assets, long_value + cash, rtol=0, atol=1)
    assert np.allclose(liabilities, borrowings - short_value, rtol=0, atol=1)
    assert np.allclose(net_assets, assets - liabilities, rtol=0, atol=0.02)
    assert 0.2 < (borrowings / net_assets).max() < 0.3
    expected_percentages = 100 * holdings.value / holdings.report.map(net_assets)
    assert np.allclose(
        parse_numbers(holdings.PERCENTAGE).fillna(0), expected_percentages, atol=1e-6
    )


def test_borrowers_add_up_to_value_on_loan(zip_paths, reports, holdings):
    loans = holdings.merge(read_table(zip_paths, "SECURITIES_LENDING").query("LOAN_VALUE != ''"))
    loan_values = parse_numbers(loans.LOAN_VALUE)
    assert (loan_values <= loans.value).all()
    borrowers = read_table(zip_paths, "BORROWER").merge(
        reports.reset_index(), on="ACCESSION_NUMBER"
    )
    actual = parse_numbers(borrowers.AGGREGATE_VALUE).groupby(borrowers.report).sum()
    assert len(actual) > 10
    assert actual.to_dict() == pytest.approx(
        loan_values.groupby(loans.report).sum().to_dict(), abs=0.05
    )


def test_dv01_implies_plausible_duration_for_bond_funds_only(zip_paths, reports):
    risk = read_table(zip_paths, "INTEREST_RATE_RISK").merge(reports.reset_index())
    dv01 = sum_columns(risk, "DV01$").groupby(risk.report).sum()
    duration = (1e4 * dv01.abs() / sum_columns(reports, "NET_ASSETS")).fillna(0)
    assert duration[reports.SERIES_NAME.str.contains("Bond|Income|Credit")].between(2, 12).all()
    assert (duration[reports.SERIES_NAME.str.contains("Equity")] == 0).all()
    assert dv01.min() < 0 < dv01.max()


def test_returns_and_flows_explain_change_in_net_assets(zip_paths, reports):
    returns = read_table(zip_paths, "MONTHLY_TOTAL_RETURN").drop_duplicates("ACCESSION_NUMBER")
    frame = reports.query("SUB_TYPE == 'NPORT-P'").merge(returns).sort_values("quarter")
    net_assets = sum_columns(frame, "NET_ASSETS")
    growth = (1 + parse_numbers(frame.filter(regex=r"RETURN\d")) / 100).prod(axis=1)
    net_flow = sum_columns(frame, "SALES_FLOW") - sum_columns(frame, "REDEMPTION_FLOW").abs()
    actual_growth = net_assets / net_assets.groupby(frame.SERIES_LEI).shift()
    # Turnover replaces positions at random sizes, which no flow accounts for.
    error = (actual_growth - growth - net_flow / net_assets).abs().median()
    assert error < 0.025
    assert error < 0.75 * (actual_growth - 1).abs().median()


def test_splits_change_balance_and_price_inversely(holdings):
    stocks = holdings.query("SUB_TYPE == 'NPORT-P' and ASSET_CAT == 'EC' and ISSUER_TYPE == 'CORP'")
    balance = parse_numbers(stocks.BALANCE)
    frame = pd.DataFrame({"balance": balance, "price": stocks.value / balance})
    ratios = frame / frame.groupby([stocks.SERIES_LEI, stocks.ISSUER_NAME]).shift()
    splits = ratios[ratios.balance > 1.9]
    assert 0 < len(splits) < 0.03 * len(ratios)
    assert (splits.balance * splits.price).median() == pytest.approx(1, abs=0.2)


def test_funds_of_funds_hold_sample_funds_by_lei_and_ticker(zip_paths, reports, holdings, tmp_path):
    ticker_rows = json.loads(SAMPLE.write_fund_tickers(tmp_path).read_text())["data"]
    series_by_ticker = {ticker: series_id for _, series_id, _, ticker in ticker_rows}
    returns = read_table(zip_paths, "MONTHLY_TOTAL_RETURN").query("CLASS_ID != ''")
    assert {row[2] for row in ticker_rows} == set(returns.CLASS_ID)
    assert len(series_by_ticker) == len(ticker_rows)
    tickers = read_table(zip_paths, "IDENTIFIERS").query("IDENTIFIER_TICKER != ''")
    shares = holdings.query("ISSUER_TYPE == 'RF' and ISSUER_LEI != 'N/A'").merge(tickers)
    held_series = shares.ISSUER_LEI.map(
        dict(zip(reports.SERIES_LEI, reports.SERIES_ID, strict=True))
    )
    assert 0.2 < held_series.notna().mean() < 0.8
    assert held_series.dropna().equals(shares.IDENTIFIER_TICKER.map(series_by_ticker).dropna())


def test_parts_repeat_net_assets_and_share_no_security(filings, holdings):
    parts = filings[filings.duplicated("report", keep=False)]
    assert set(parts.groupby("report").size()) == {3}
    assert set(parts.groupby("report").NET_ASSETS.nunique()) == {1}
    positions = holdings[holdings.report.isin(parts.report)]
    positions = positions[~positions.ISSUER_CUSIP.isin(["N/A", "000000000"])]
    assert set(positions.ACCESSION_NUMBER) == set(parts.ACCESSION_NUMBER)
    assert not positions.duplicated(["report", "ISSUER_CUSIP"]).any()


@pytest.mark.parametrize("formats", [["zip"], ["xml"], ["zip", "xml"]])
def test_parts_load_as_one_whole_report(zip_paths, holdings, tmp_path, formats):
    paths = {"zip": zip_paths[-1:], "xml": SAMPLE.write_xml(tmp_path, SAMPLE.last_quarter, [21])}
    assert len(paths["xml"]) == 3
    settings = Settings(data_dir=tmp_path / "data")
    (settings.ensure_directory() / SAMPLE_MARKER).touch()
    load_reports = load_files([path for name in formats for path in paths[name]], settings)
    assert not any(report.problems for report in load_reports)
    with Workspace(read_snapshot(settings), Path(__file__)) as workspace:
        [actual] = workspace.rows(
            "SELECT count(*) AS positions, sum(value_usd) AS value FROM holdings "
            "SEMI JOIN (FROM filings WHERE fund_id = 'S990000021') USING (filing_key)"
        )
    expected = holdings[holdings.ACCESSION_NUMBER.isin([path.stem for path in paths["xml"]])]
    assert actual == pytest.approx({"positions": len(expected), "value": expected.value.sum()})


def test_final_filing_is_last_of_its_fund(reports):
    final = reports.query("IS_LAST_FILING == 'Y'")
    last_quarters = reports.groupby("SERIES_LEI").quarter.max()
    assert set(final.quarter) == {last_quarters[final.SERIES_LEI.iloc[0]]}


def test_security_popularity_is_skewed(holdings):
    holder_counts = (
        holdings.query("ASSET_CAT == 'DBT'").groupby("ISSUER_TITLE").SERIES_LEI.nunique()
    )
    assert holder_counts.max() >= 2 * holder_counts.median()
