from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.ingest.nport.cleaning import clean_filings, clean_holdings
from hermes_pipelines.schemas import FILINGS, HOLDINGS
from hermes_pipelines_tests.ingest.nport.builders import (
    FIRST_ACCESSION,
    DataSetBuilder,
    build_contract_xml,
    build_elements,
    build_filing_xml,
    build_position_xml,
    load_bulk,
    load_xml,
)


def clean_column(column, *raw_values):
    table, errors = clean_holdings(pa.table({column: pa.array(raw_values, pa.string())}))
    return table[column].to_pylist(), [error.row_index for error in errors]


@pytest.mark.parametrize(
    ("column", "raw_values"),
    [
        ("cusip", ["000000000", "999999999", "XXXXXXXXX", "3783310"]),
        ("isin", ["000000000000", "US0000000000", "US03783310"]),
        ("issuer_lei", ["0" * 20, "0000123456"]),
        ("ticker", ["000000000"]),
        ("country", ["XX", "USA"]),
        ("currency", ["XXX", "000000000"]),
        ("issuer_name", []),
        ("value_usd", []),
        ("maturity_date", []),
    ],
)
def test_clean_holdings_nulls_placeholders_and_malformed_identifiers(column, raw_values):
    raw_values = [*raw_values, "N/A", " n/a ", "XXXX", "", None]
    assert clean_column(column, *raw_values) == ([None] * len(raw_values), [])


@pytest.mark.parametrize(
    ("column", "raw_value", "expected"),
    [
        ("country", "na", "NA"),
        ("ticker", "NA", "NA"),
        ("cusip", " 12345#aa1", "12345#AA1"),
        ("asset_type", "N/A", "OTHER"),
        ("coupon_kind", "NONE", "None"),
        ("balance", "+1.", 1),
        ("balance", " -.5 ", -0.5),
        ("balance", "1.5E3", 1500),
        ("maturity_date", "9999-12-31", date(9999, 12, 31)),
        ("maturity_date", "2030-01-02-05:00", date(2030, 1, 2)),
        ("maturity_date", "2-Jan-2030", date(2030, 1, 2)),
        ("is_default", "", False),
    ],
)
def test_clean_holdings_parses_filer_formats(column, raw_value, expected):
    assert clean_column(column, raw_value) == ([expected], [])


def test_clean_holdings_reports_only_invalid_values():
    assert clean_column("balance", "NaN", "2", "1,000", "-Infinity", "1e999", "0x10") == (
        [None, 2, None, None, None, None],
        [0, 2, 3, 4, 5],
    )
    assert clean_column("maturity_date", "02-JAN-30", "2030-02-30")[1] == [0, 1]
    assert clean_column("is_default", "maybe", "y")[1] == [0]


@given(st.decimals(-(10**15), 10**15, places=8))
def test_clean_holdings_parses_decimals_to_nearest_float(number):
    assert clean_column("value_usd", f"{number:f}") == ([float(number)], [])


def test_cleaning_accepts_typed_and_missing_columns():
    holdings = clean_holdings(pa.table({"value_usd": [1.5], "balance": [2], "is_short": [True]}))
    assert holdings.table.schema == HOLDINGS.to_arrow_schema()
    assert holdings.table.select(["balance", "is_short"]).to_pylist() == [
        {"balance": 2.0, "is_short": True}
    ]
    filings = clean_filings(pa.table({"period_end_date": ["2025-01-30"], "cik": ["12"]}))
    assert (filings.table.schema, filings.errors) == (FILINGS.to_arrow_schema(), [])
    assert filings.table["fund_id"].to_pylist() == ["0000000012"]


def test_cleaning_gives_identical_rows_for_xml_and_bulk(tmp_path):
    debt = {"maturityDt": "2030-06-01", "couponKind": "Fixed", "annualizedRt": "4.25"}
    debt |= {"isDefault": "Y", "areIntrstPmntsInArrs": "N", "isPaidKind": "Y"}
    notional_amounts = '<notionalAmt amt="N/A" curCd="EUR"/><notionalAmt amt="9" curCd="JPY"/>'
    legs = {"amtCurSold": "3", "curSold": "USD", "amtCurPur": "4", "curPur": "EUR"}
    contracts = [
        build_contract_xml("futrDeriv", "FUT", notionalAmt="-8", curCd="GBP"),
        build_contract_xml("swapDeriv", "SWP", notionalAmt="7", curCd="USD"),
        build_contract_xml("fwdDeriv", "FWD", **legs),
        build_contract_xml("optionSwaptionWarrantDeriv", "WAR", shareNo="100", exercisePrice="2.5"),
        build_contract_xml("othDeriv", "OTH", notionalAmts=notional_amounts),
    ]
    xml = build_filing_xml(
        build_position_xml(
            '<currencyConditional curCd="EUR" exchangeRt="0.9"/>'
            '<assetConditional assetCat="OTHER"/><issuerConditional issuerCat="OTHER"/>',
            identifiers='<isin value="US0000000000"/><ticker value="wdg"/>'
            '<isin value="US0378331005"/><isin value="US5949181045"/>',
            debtSec=build_elements(**debt, isMandatoryConvrtbl="N", isContngtConvrtbl="N"),
            payoffProfile="Short",
            **dict.fromkeys(["curCd", "assetCat", "issuerCat"]),
        ),
        *(
            build_position_xml(identifiers="", derivativeInfo=derivative)
            for derivative in contracts
        ),
    )
    data_set = DataSetBuilder(FIRST_ACCESSION)
    foreign_fields = {"CURRENCY_CODE": "EUR", "EXCHANGE_RATE": "0.9", "PAYOFF_PROFILE": "Short"}
    data_set.add_holding(
        FIRST_ACCESSION, 1, ASSET_CAT="OTHER", ISSUER_TYPE="OTHER", **foreign_fields
    )
    for holding_id, category in enumerate(["FUT", "SWP", "FWD", "WAR", "OTH"], 2):
        data_set.add_holding(FIRST_ACCESSION, holding_id, DERIVATIVE_CAT=category)
    data_set.add_row("IDENTIFIERS", 1, 10, "US5949181045", "", "")
    data_set.add_row("IDENTIFIERS", 1, 9, "US0378331005", "", "")
    data_set.add_row("IDENTIFIERS", 1, 8, "", "wdg", "")
    data_set.add_row("IDENTIFIERS", 1, 7, "US0000000000", "", "")
    data_set.add_row("DEBT_SECURITY", 1, "01-JUN-2030", "Fixed", "4.25", "Y", "N", "Y", "N", "N")
    data_set.add_row("FUT_FWD_NONFOREIGNCUR_CONTRACT", 2, "-8", "GBP")
    data_set.add_row("NONFOREIGN_EXCHANGE_SWAP", 3, "7", "USD")
    data_set.add_row("FWD_FOREIGNCUR_CONTRACT_SWAP", 4, "3", "USD", "4", "EUR")
    data_set.add_row("SWAPTION_OPTION_WARNT_DERIV", 5, "100", "", "", "2.5")
    data_set.add_row("OTHER_DERIV_NOTIONAL_AMOUNT", 6, 10, "9", "JPY")
    data_set.add_row("OTHER_DERIV_NOTIONAL_AMOUNT", 6, 9, "", "EUR")

    from_xml, from_bulk = load_xml(tmp_path, xml), load_bulk(data_set.write_archive(tmp_path))

    # This data set has only the required tables, so its repeating groups are null.
    groups = [column.name for column in FILINGS if column.kind in ("records", "texts")]
    format_specific_columns = dict.fromkeys(["filing_key", "origin", "accession", *groups])
    assert [row | format_specific_columns for row in from_xml.filings + from_xml.holdings] == [
        row | format_specific_columns for row in from_bulk.filings + from_bulk.holdings
    ]
    expected_bond = {
        "isin": "US0378331005",
        "ticker": "WDG",
        "exchange_rate": 0.9,
        "coupon_pct": 4.25,
    }
    expected_bond |= {
        "is_short": True,
        "is_default": True,
        "in_arrears": False,
        "is_convertible": True,
    }
    assert from_xml.holdings[0].items() >= expected_bond.items()
    assert [row["notional_amount"] for row in from_xml.holdings] == [None, -8, 7, None, None, None]
    assert (from_xml.holdings[3]["bought_amount"], from_xml.holdings[3]["sold_amount"]) == (4, 3)
    assert not from_xml.holdings[1]["is_convertible"]
