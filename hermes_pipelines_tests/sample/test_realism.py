"""Test that a 12-fund sample reproduces the characteristics of real filings."""

import pytest

from hermes_pipelines_tests.sample import dataframes


@pytest.fixture(scope="module")
def filings(zip_paths):
    return dataframes.read_filings(zip_paths)


@pytest.fixture(scope="module")
def holdings(zip_paths):
    return dataframes.read_table(zip_paths, "FUND_REPORTED_HOLDING")


@pytest.fixture(scope="module")
def bonds(zip_paths):
    return dataframes.read_bonds(zip_paths)


def test_report_dates_vary_by_month_and_day(filings):
    assert set(filings.reported.dt.month % 3) == {0, 1, 2}
    assert not filings.reported.dt.is_month_end.all()


def test_funds_open_close_and_are_renamed(filings):
    funds = filings.groupby("SERIES_LEI")
    assert (funds.quarter.min() > filings.quarter.min()).any()
    assert (funds.quarter.max() < filings.quarter.max()).any()
    assert funds.SERIES_NAME.nunique().max() == 2


def test_funds_without_series_id_have_lei_or_only_cik(filings):
    without_id = filings[filings.SERIES_ID == ""]
    assert set(without_id.SERIES_LEI == "N/A") == {True, False}


def test_amendments_restate_values_and_can_be_one_quarter_late(filings):
    originals, amendments = (rows for _, rows in filings.groupby("SUB_TYPE"))
    pairs = amendments.merge(originals, on=["SERIES_LEI", "REPORT_DATE"], suffixes=("", "_before"))
    assert len(pairs) == len(amendments)
    assert set(pairs.zip - pairs.zip_before) == {0, 1}
    assert (pairs.NET_ASSETS_before != pairs.NET_ASSETS).all()


def test_filings_match_requested_mean_positions(sample, holdings):
    position_counts = holdings.ACCESSION_NUMBER.value_counts()
    assert position_counts.mean() == pytest.approx(sample.mean_positions, rel=0.15)
    assert position_counts.max() > 5 * position_counts.min()


def test_holdings_include_shorts_nulls_and_placeholders(holdings):
    shorts = holdings[holdings.PAYOFF_PROFILE == "Short"]
    assert set(shorts.BALANCE.str[0]) == {"-"}
    assert (holdings.CURRENCY_VALUE == "").any()
    assert {"N/A", "000000000"} <= set(holdings.ISSUER_CUSIP)
    assert ((holdings.CURRENCY_CODE == "USD") == (holdings.EXCHANGE_RATE == "")).all()


def test_holdings_have_one_to_three_identifier_rows(zip_paths, holdings):
    rows = dataframes.read_table(zip_paths, "IDENTIFIERS").groupby(["zip", "HOLDING_ID"]).size()
    assert (len(rows), set(rows)) == (len(holdings), {1, 2, 3})


def test_cusips_are_unique_per_security_and_filing(holdings):
    holdings_with_cusip = holdings[~holdings.ISSUER_CUSIP.isin(["N/A", "000000000"])]
    assert holdings_with_cusip.groupby("ISSUER_CUSIP").ISSUER_NAME.nunique().max() == 1
    assert not holdings_with_cusip.duplicated(["ACCESSION_NUMBER", "ISSUER_CUSIP"]).any()


def test_municipal_names_vary_state_format(holdings):
    names = holdings.ISSUER_NAME[holdings.ISSUER_TYPE == "MUN"]
    for pattern in (r"[A-Z ]+ ST .+", r"[A-Z][a-z]+ [A-Z]{2} .+", r"\w+ Regional Transit .+"):
        assert names.str.fullmatch(pattern).any()


def test_bonds_persist_across_quarters_with_constant_terms(bonds):
    fixed = bonds[(bonds.COUPON_TYPE == "Fixed") & (bonds.INVESTMENT_COUNTRY == "US")]
    first, second = (set(fixed.ISSUER_CUSIP[fixed.zip == zip_index]) for zip_index in (0, 1))
    assert len(first & second) > 0.85 * len(first)
    terms = fixed.groupby("ISSUER_CUSIP")[["MATURITY_DATE", "coupon"]].nunique()
    assert (terms == 1).all(axis=None)
    assert (bonds.years > 0).all()


def test_bond_prices_differ_slightly_between_funds(bonds):
    prices = bonds.groupby(["ISSUER_TITLE", "reported"]).price
    assert 1 < (prices.max() / prices.min()).max() < 1.002


def test_bond_prices_reflect_type_and_default_status(bonds):
    assert set(bonds.COUPON_TYPE) == {"Fixed", "Floating", "Variable", "None"}
    assert (bonds.IS_CONVTIBLE_MANDATORY == "N").any()
    assert bonds.ISSUER_TITLE.str.contains("INFLATION").any()
    assert bonds.price[bonds.IS_DEFAULT == "Y"].max() < 60
    strips = bonds[(bonds.ISSUER_TYPE == "UST") & (bonds.COUPON_TYPE == "None")]
    assert len(strips) and ((100 / strips.price) ** (1 / strips.years)).between(1.03, 1.06).all()
