"""Test the fund-level items and the contract terms, from XML and from the data set alike."""

import json
import random
import re
import zipfile
from collections import Counter
from datetime import date

import pytest

from hermes_pipelines.ingest.nport.detection import OPTIONAL_TABLES
from hermes_pipelines.ingest.nport.xml import read_xml_filing
from hermes_pipelines_tests.ingest.nport.builders import (
    FIRST_ACCESSION,
    LEI,
    LoadedChunks,
    build_contract_xml,
    build_elements,
    build_filing_xml,
    build_position_xml,
    load_bulk,
    load_xml,
    write_zip,
)
from hermes_pipelines_tests.ingest.nport.form_translation import (
    TranslatedDataSet,
    parse_filing,
    read_value,
)

OPTION_TAG = "optionSwaptionWarrantDeriv"
OTHER_LEI = "9R7GPTSO7KV3UQJZQ078"
TENOR_LABELS = ("3m", "1y", "5y", "10y", "30y")
FEBRUARY, MARCH = date(2024, 2, 29), date(2024, 3, 31)


def build_tenors_xml(tag, first):
    tenors = enumerate(["3Mon", "1Yr", "5Yr", "10Yr", "30Yr"], first)
    return f"<{tag} {' '.join(f'period{tenor}={str(value)!r}' for value, tenor in tenors)}/>"


def build_reference_xml(issuer, title):
    return build_elements(otherRefInst=build_elements(issuerName=issuer, issueTitle=title))


def build_counterparty_xml(name, lei):
    return build_elements(counterpartyName=name, counterpartyLei=lei)


def build_derivative_xml(tag, category, payoff="N/A", **terms):
    contract = build_contract_xml(tag, category, **terms)
    return build_position_xml(payoffProfile=payoff, derivativeInfo=contract)


FUND_INFO = f"""<totAssets>1500</totAssets><totLiabs>500</totLiabs><netAssets>1000</netAssets>
<amtPayOneYrBanksBorr>1</amtPayOneYrBanksBorr><amtPayOneYrCtrldComp>2</amtPayOneYrCtrldComp>
<amtPayOneYrOthAffil>4</amtPayOneYrOthAffil><amtPayOneYrOther>8</amtPayOneYrOther>
<amtPayAftOneYrBanksBorr>16</amtPayAftOneYrBanksBorr>
<amtPayAftOneYrCtrldComp>32</amtPayAftOneYrCtrldComp>
<amtPayAftOneYrOthAffil>64</amtPayAftOneYrOthAffil><amtPayAftOneYrOther>128</amtPayAftOneYrOther>
<delayDeliv>256</delayDeliv><cshNotRptdInCorD>7.5</cshNotRptdInCorD>
<curMetrics><curMetric><curCd>EUR</curCd>{build_tenors_xml("intrstRtRiskdv01", -2)}
{build_tenors_xml("intrstRtRiskdv100", 100)}</curMetric></curMetrics>
{build_tenors_xml("creditSprdRiskInvstGrade", 10)}
{build_tenors_xml("creditSprdRiskNonInvstGrade", 20)}
<borrowers><borrower name="B &amp; Co" lei="{LEI}" aggrVal="40"/>
<borrower name="A Bank" lei="N/A" aggrVal="2"/></borrowers>
<returnInfo><monthlyTotReturns>
<monthlyTotReturn classId="C000000002" rtn1="N/A" rtn2="0" rtn3="-1.5"/>
<monthlyTotReturn classId="C000000001" rtn1="N/A" rtn2="N/A" rtn3="N/A"/>
</monthlyTotReturns></returnInfo>
<mon1Flow sales="N/A" reinvestment="N/A" redemption="N/A"/>
<mon2Flow sales="5" reinvestment="N/A" redemption="-6"/>
<mon3Flow sales="7" reinvestment=".5" redemption="9"/>
<varInfo><fundsDesignatedInfo><nameDesignatedIndex>S&amp;P 500</nameDesignatedIndex>
<indexIdentifier>SPX</indexIdentifier></fundsDesignatedInfo></varInfo>"""
WHOLE_FORM_XML = build_filing_xml(
    build_position_xml(
        identifiers='<other value="N/A"/><other value="lx12"/><other value="LX13"/>',
        pctVal="10.05",
        isRestrictedSec="Y",
        securityLending='<loanByFundCondition isLoanByFund="Y" loanVal="42"/>',
    ),
    build_derivative_xml(
        "futrDeriv",
        "FUT",
        payoff="Long",
        counterparties=build_counterparty_xml("Exchange", "N/A")
        + f"</counterparties><counterparties>{build_counterparty_xml('Broker', OTHER_LEI)}",
        payOffProf="Short",
        descRefInstrmnt=build_elements(indexBasketInfo=build_elements(indexName="Bund")),
        expDate="2024-06-01",
    ),
    build_derivative_xml(
        OPTION_TAG,
        "OPT",
        counterparties=build_counterparty_xml("Broker", OTHER_LEI),
        putOrCall="Put",
        writtenOrPur="Written",
        descRefInstrmnt=build_reference_xml("Widget Co", "Common Stock"),
        expDt="2024-06-02",
    ),
    build_derivative_xml(
        OPTION_TAG,
        "WAR",
        putOrCall="Call",
        writtenOrPur="Purchased",
        descRefInstrmnt=build_reference_xml("WIDGET CO", "Widget Co"),
        expDt="N/A",
    ),
    build_derivative_xml("fwdDeriv", "FWD", curSold="USD", curPur="JPY", settlementDt="2024-06-03"),
    build_derivative_xml(
        "swapDeriv",
        "SWP",
        payoff="Short",
        descRefInstrmnt=build_reference_xml("N/A", "Widget Co"),
        terminationDt="2024-06-04",
    ),
    build_derivative_xml("othDeriv", "OTH", terminationDt="2024-06-05"),
    repPdDate="2024-03-28",
    isFinalFiling="Y",
).replace("<netAssets>1000</netAssets>", FUND_INFO)


def translate_filing(xml=WHOLE_FORM_XML):
    return TranslatedDataSet(parse_filing(xml), FIRST_ACCESSION)


def load_translation(directory, xml):
    return load_bulk(translate_filing(xml).write_archive(directory))


@pytest.fixture(params=[load_xml, load_translation])
def load_filing(request, tmp_path):
    return lambda xml: request.param(tmp_path, xml)


def list_entries(filing, group):
    return [tuple(entry.values()) for entry in filing[group]]


def test_readers_read_fund_items(load_filing):
    (filing,) = load_filing(WHOLE_FORM_XML).filings
    expected = {"series_id": "S000000001", "series_lei": LEI, "is_final": True, "cash_usd": 7.5}
    expected |= {"total_assets": 1500, "total_liabilities": 500, "borrowings_usd": 255}
    expected |= {"designated_index": "S&P 500", "designated_index_id": "SPX"}
    assert {name: filing[name] for name in expected} == expected
    assert filing["class_ids"] == ["C000000001", "C000000002"]
    assert list_entries(filing, "monthly_returns") == [
        ("C000000002", FEBRUARY, 0),
        ("C000000002", MARCH, -1.5),
    ]
    assert list_entries(filing, "monthly_flows") == [(FEBRUARY, 5, None, -6), (MARCH, 7, 0.5, 9)]
    assert list_entries(filing, "interest_rate_risk") == [
        ("EUR", tenor, index - 2, index + 100) for index, tenor in enumerate(TENOR_LABELS)
    ]
    assert list_entries(filing, "credit_spread_risk") == [
        (tenor, index + 10, index + 20) for index, tenor in enumerate(TENOR_LABELS)
    ]
    assert list_entries(filing, "borrowers") == [("B & Co", LEI, 40), ("A Bank", None, 2)]


def test_readers_leave_unreported_fund_items_empty(load_filing):
    (filing,) = load_filing(build_filing_xml()).filings
    assert (filing["borrowings_usd"], filing["is_final"]) == (None, False)
    assert filing["monthly_flows"] == filing["interest_rate_risk"] == filing["class_ids"] == []


def test_readers_read_position_items(load_filing):
    stock, *contracts = load_filing(WHOLE_FORM_XML).holdings
    names = ("other_id", "filer_weight_pct", "is_restricted", "loan_value_usd", "direction")
    assert [stock[name] for name in names] == ["LX12", 10.05, True, 42, None]
    names = ("direction", "is_short", "put_or_call", "underlying", "expiry_date")
    assert [tuple(row[name] for name in names) for row in contracts] == [
        ("short", True, None, "Bund", date(2024, 6, 1)),
        ("short", True, "put", "Widget Co: Common Stock", date(2024, 6, 2)),
        ("long", False, "call", "Widget Co", None),
        (None, False, None, "JPY/USD", date(2024, 6, 3)),
        ("short", True, None, "Widget Co", date(2024, 6, 4)),
        (None, False, None, None, date(2024, 6, 5)),
    ]
    assert [(row["counterparty_name"], row["counterparty_lei"]) for row in contracts[:2]] == [
        ("Exchange", None),
        ("Broker", OTHER_LEI),
    ]


def test_readers_treat_malformed_series_id_as_missing(load_filing):
    xml = build_filing_xml(seriesId="S0000900030000001", seriesLei="N/A")
    (filing,) = load_filing(xml).filings
    assert (filing["fund_id"], filing["series_id"]) == ("0000036405", None)


def test_read_xml_prefers_valid_header_ids(tmp_path):
    ids = build_elements(seriesId="S000000055", classId="C000000009")
    header = build_elements(filerInfo=build_elements(seriesClassInfo=ids))
    (filing,) = load_xml(tmp_path, build_filing_xml(seriesId="S55", header=header)).filings
    assert (filing["fund_id"], filing["class_ids"]) == ("S000000055", ["C000000009"])


@pytest.mark.parametrize(
    ("terms", "underlying"),
    [
        ({"descRefInstrmnt": build_reference_xml("N/A", "Bund")}, "Bund"),
        ({"descRefInstrmnt": build_reference_xml("N/A", "N/A")}, "Nested title"),
        ({"amtCurSold": "1", "curSold": "NOK", "curPur": "USD"}, "USD/NOK"),
    ],
)
def test_read_xml_takes_only_underlying_from_nested_contract(tmp_path, terms, underlying):
    nested = build_contract_xml(
        "fwdDeriv",
        "FWD",
        counterparties=build_counterparty_xml("Nested", LEI),
        derivAddlInfo=build_elements(title="Nested title"),
        payOffProf="Short",
        expDate="2050-01-01",
        **terms,
    )
    option = build_derivative_xml(
        OPTION_TAG,
        "OPT",
        writtenOrPur="Purchased",
        descRefInstrmnt=build_elements(nestedDerivInfo=nested),
        expDt="2024-06-01",
    )
    (row,) = load_xml(tmp_path, build_filing_xml(option)).holdings
    names = ("underlying", "direction", "expiry_date", "counterparty_name")
    assert [row[name] for name in names] == [underlying, "long", date(2024, 6, 1), None]


@pytest.mark.parametrize(
    ("old", "new", "xml_cause", "bulk_cause"),
    [
        ('sales="5"', 'sales="1,5"', "mon2Flow/@sales is '1,5'", "SALES_FLOW_MON2 is '1,5'"),
        ('rtn3="-1.5"', 'rtn3="2%"', "@rtn3 is '2%'", "MONTHLY_TOTAL_RETURN3 is '2%'"),
        (">1500<", ">x<", "totAssets is 'x'", "TOTAL_ASSETS is 'x'"),
        (">Written<", ">Sold<", "writtenOrPur is 'Sold'", "WRITTEN_OR_PURCHASED is 'Sold'"),
    ],
)
def test_readers_read_invalid_optional_value_as_null(tmp_path, old, new, xml_cause, bulk_cause):
    missing = re.sub(r'(?<=[">]).*(?=["<])', "N/A", old)
    for load, cause in ((load_xml, xml_cause), (load_translation, bulk_cause)):
        expected = load(tmp_path, WHOLE_FORM_XML.replace(old, missing))
        loaded = load(tmp_path, WHOLE_FORM_XML.replace(old, new))
        assert (loaded.filings, loaded.holdings) == (expected.filings, expected.holdings)
        assert (len(loaded.holdings), loaded.exclusions) == (7, [])
        assert cause in loaded.chunks[-1].notes[0]


@pytest.mark.parametrize("load", [load_xml, load_translation])
def test_readers_do_not_sum_borrowings_with_invalid_amount(tmp_path, load):
    xml = re.sub("(?<=<amtPayOneYrBanksBorr>)[^<]*", "1,5", WHOLE_FORM_XML)
    [filing] = load(tmp_path, xml).filings
    assert filing["borrowings_usd"] is None


@pytest.mark.parametrize("table", OPTIONAL_TABLES)
@pytest.mark.parametrize("line", ["a line break in a name", "{row}\textra", "{row}9"])
def test_read_bulk_keeps_filing_with_invalid_row_in_optional_table(tmp_path, table, line):
    with zipfile.ZipFile(translate_filing().write_archive(tmp_path)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    rows = files[f"{table}.tsv"].decode().splitlines()
    files[f"{table}.tsv"] = "\n".join([*rows, line.format(row=rows[-1])]).encode()
    loaded = load_bulk(write_zip(tmp_path, files))
    assert (len(loaded.holdings), loaded.exclusions) == (7, [])
    if line != "{row}9":  # that line differs in its last column, which may not be read
        assert f"{table}.tsv line {len(rows) + 1}" in loaded.chunks[-1].notes[0]


def test_read_bulk_ignores_order_and_duplicates_of_group_rows(tmp_path):
    data_set = translate_filing()
    expected = load_bulk(data_set.write_archive(tmp_path))
    for table in OPTIONAL_TABLES:
        rows = data_set[table][1:] * 2
        data_set[table][1:] = random.Random(table).sample(rows, len(rows))
    actual = load_bulk(data_set.write_archive(tmp_path))
    assert (actual.filings, actual.holdings) == (expected.filings, expected.holdings)
    assert (len(actual.holdings), actual.chunks[-1].notes) == (7, ())


@pytest.mark.parametrize("table", OPTIONAL_TABLES)
def test_read_bulk_loads_without_optional_table(tmp_path, table):
    data_set = translate_filing()
    del data_set[table]
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert (len(loaded.holdings), loaded.exclusions) == (7, [])
    assert loaded.chunks[-1].notes == (f"values are null where the data set lacks: {table}.tsv",)


@pytest.mark.parametrize(
    ("table", "column", "lake_column"),
    [
        ("FUND_REPORTED_INFO", "OTHER_PAY_AFTER_1YR", "borrowings_usd"),
        ("FUND_REPORTED_INFO", "SALES_FLOW_MON2", "monthly_flows"),
        ("INTEREST_RATE_RISK", "INTRST_RATE_CHANGE_5YR_DV01", "interest_rate_risk"),
        ("BORROWER", "BORROWER_ID", "borrowers"),
        ("FUND_REPORTED_HOLDING", "IS_RESTRICTED_SECURITY", "is_restricted"),
        ("IDENTIFIERS", "OTHER_IDENTIFIER", "other_id"),
        ("SECURITIES_LENDING", "LOAN_VALUE", "loan_value_usd"),
    ],
)
def test_read_bulk_nulls_values_that_need_absent_column(tmp_path, table, column, lake_column):
    data_set = translate_filing()
    data_set[table][0][data_set[table][0].index(column)] = "RENAMED"
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert (loaded.filings[0] | loaded.holdings[0])[lake_column] is None
    assert f"{column} in {table}.tsv" in loaded.chunks[-1].notes[0]


def test_translation_uses_columns_of_sec_metadata(shared_data):
    metadata = json.loads((shared_data / "bulk" / "nport_metadata.json").read_text())
    columns_by_file = {
        table["url"]: {column["name"] for column in table["tableSchema"]["columns"]}
        for table in metadata["tables"]
    }
    for table, (header, *_) in translate_filing().items():
        assert set(header) - {"UNUSED"} <= columns_by_file[f"{table}.tsv"]


@pytest.fixture
def real_filings(shared_data):
    paths = sorted([*(shared_data / "nport").iterdir(), *(shared_data / "nport_trimmed").iterdir()])
    return {path: LoadedChunks(read_xml_filing(path, "source")) for path in paths}


def test_readers_agree_on_real_filings(real_filings, tmp_path):
    format_columns = dict.fromkeys(["filing_key", "origin", "accession", "filed_on"])
    nested_columns = ["underlying", "option_shares", "notional_amount", "notional_currency"]
    nested_columns += ["bought_amount", "bought_currency", "sold_amount", "sold_currency"]
    for path, from_xml in real_filings.items():
        from_bulk = load_translation(tmp_path, path.read_text())
        # The data set lists only the classes that report returns.
        assert set(from_xml.filings[0]["class_ids"]) >= set(from_bulk.filings[0]["class_ids"])
        ignored = format_columns | {"class_ids": None}
        assert from_xml.filings[0] | ignored == from_bulk.filings[0] | ignored
        positions = parse_filing(path.read_text()).iter("invstOrSec")
        for position, *rows in zip(positions, from_xml.holdings, from_bulk.holdings, strict=True):
            is_nested = position.find(".//nestedDerivInfo") is not None
            ignored = format_columns | dict.fromkeys(nested_columns * is_nested)
            assert rows[0] | ignored == rows[1] | ignored


def test_read_xml_matches_elementtree_on_real_contract_terms(real_filings):
    short_counts = Counter()
    for path, loaded in real_filings.items():
        positions = parse_filing(path.read_text()).iter("invstOrSec")
        for position, row in zip(positions, loaded.holdings, strict=True):
            assert row["filer_weight_pct"] == float(position.findtext("pctVal"))
            assert row["is_restricted"] == (position.findtext("isRestrictedSec") == "Y")
            if (contract := position.find("derivativeInfo/*")) is None:
                continue
            side = read_value(contract, "payOffProf|writtenOrPur") or position.findtext(
                "payoffProfile"
            )
            assert row["is_short"] == (side in ("Short", "Written"))
            assert (row["direction"] is None) == (side == "N/A")
            expiry = read_value(contract, "expDt|expDate|settlementDt|terminationDt")
            assert str(row["expiry_date"] or "N/A") == expiry
            assert (row["put_or_call"] or "") == read_value(contract, "putOrCall").lower()
            if "S000013795" in path.name:
                short_counts[contract.tag] += row["is_short"]
    assert +short_counts == {"futrDeriv": 7, OPTION_TAG: 79}


def test_read_xml_matches_expected_figures_of_real_funds(real_filings, shared_data):
    loaded_by_key = {
        (loaded.filings[0]["fund_id"], str(loaded.filings[0]["period_end_date"])): loaded
        for loaded in real_filings.values()
    }
    for fund_id, fund in json.loads((shared_data / "expected" / "funds.json").read_text()).items():
        summary = fund["fund_summary"]
        loaded = loaded_by_key[fund_id, summary["period_end_date"]]
        (filing,) = loaded.filings
        rate_risks = [entry["dv01_usd"] for entry in filing["interest_rate_risk"]]
        actual = {name: filing[name] for name in ("total_assets", "borrowings_usd")}
        actual["dv01_usd"] = sum(rate_risks) if rate_risks else None
        actual["on_loan_usd"] = sum(row["loan_value_usd"] or 0 for row in loaded.holdings)
        assert actual == pytest.approx({name: summary[name] for name in actual})
        filings = [
            other.filings[0] for key, other in sorted(loaded_by_key.items()) if key[0] == fund_id
        ]
        assert {
            f"{entry['month']:%Y-%m}": abs(entry["sales_usd"]) - abs(entry["redemptions_usd"])
            for row in filings
            for entry in row["monthly_flows"]
        } == pytest.approx(fund["net_flow_usd_by_month"])
        assert {
            f"{entry['month']:%Y-%m} {entry['class_id']}": entry["return_pct"]
            for row in filings
            for entry in row["monthly_returns"]
        } == fund["return_pct_by_month_and_class"]
        leis = {row["counterparty_lei"] for row in loaded.holdings}
        assert leis >= {key for key in fund["notional_usd_by_counterparty_lei"] if len(key) == 20}
