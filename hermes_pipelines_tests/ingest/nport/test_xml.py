import json
from collections import Counter
from datetime import date
from xml.etree import ElementTree

import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.xml import fragments, read_xml_filing, reader, text
from hermes_pipelines.schemas import FILINGS, HOLDINGS
from hermes_pipelines_tests.ingest.nport.builders import (
    FIRST_ACCESSION,
    LEI,
    LoadedChunks,
    build_contract_xml,
    build_elements,
    build_filing_xml,
    build_position_xml,
    build_submission,
    load_xml,
)

BASE_XML = build_filing_xml(
    build_position_xml(name="Nestlé &amp; Co"), build_position_xml(valUSD="-7")
)
OPTION_TAG = "optionSwaptionWarrantDeriv"
AMOUNT_COLUMNS = (
    "notional_amount",
    "notional_currency",
    "bought_amount",
    "sold_amount",
    "option_shares",
)


@pytest.fixture
def small_fragments(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARS", 1500)
    monkeypatch.setattr(fragments, "FRAGMENT_CHARS", 1000)
    monkeypatch.setattr(reader, "CHUNK_ROWS", 10)


def get_error_message(directory, content):
    with pytest.raises(InvalidDataError, match=r"^filing\.xml: ") as error:
        load_xml(directory, content)
    return str(error.value)


def test_read_xml_returns_lake_schemas(tmp_path):
    (chunk,) = load_xml(tmp_path, BASE_XML).chunks
    assert (chunk.filings.schema, chunk.holdings.schema) == (
        FILINGS.to_arrow_schema(),
        HOLDINGS.to_arrow_schema(),
    )


def test_read_xml_uses_month_end_of_report_date_as_period(tmp_path):
    loaded = load_xml(
        tmp_path, build_filing_xml(build_position_xml(), repPdDate="2024-2-3", form="NPORT-P/A")
    )
    (row,) = loaded.filings
    assert row["period_end_date"] == loaded.holdings[0]["period_end_date"] == date(2024, 2, 29)
    assert (row["is_amendment"], row["filed_on"]) == (True, date(2025, 5, 20))


def test_read_xml_ignores_accession_of_amended_filing(tmp_path):
    amendment = build_filing_xml(
        form="NPORT-P/A", header=build_elements(accessionNumber=FIRST_ACCESSION)
    )
    assert load_xml(tmp_path, amendment).accessions == [None]


def test_read_xml_takes_accession_and_date_from_submission_header(tmp_path):
    loaded = load_xml(tmp_path, build_submission(BASE_XML).encode().replace(b"R&D", b"\xff"))
    assert (loaded.accessions, loaded.filings[0]["filed_on"]) == (
        [FIRST_ACCESSION],
        date(2025, 5, 28),
    )
    assert len(loaded.holdings) == 2


HEADER_WITH_SERIES_ID = (
    "<filerInfo><seriesClassInfo><seriesId>S000000055</seriesId></seriesClassInfo></filerInfo>"
)


@pytest.mark.parametrize(
    ("content", "fund_id"),
    [
        (build_filing_xml(seriesId="s000000009", header=HEADER_WITH_SERIES_ID), "S000000009"),
        (build_filing_xml(seriesId=None, header=HEADER_WITH_SERIES_ID), "S000000055"),
        (build_filing_xml(seriesId="S000000000", header=HEADER_WITH_SERIES_ID), "S000000055"),
        (build_submission(build_filing_xml(seriesId=None)), "S000000077"),
        (build_filing_xml(seriesId="S000000000"), LEI),
        (build_filing_xml(seriesId=None, seriesLei="N/A"), "0000036405"),
    ],
    ids=["stated", "header", "placeholder", "submission", "lei", "cik"],
)
def test_read_xml_prefers_series_id_then_lei_then_cik(tmp_path, content, fund_id):
    assert load_xml(tmp_path, content).filings[0]["fund_id"] == fund_id


def add_namespace_prefix(xml):
    for old, new in [("</", "\0"), ("<", "<n:"), ("\0", "</n:"), ("n:ncom:", "ncom:")]:
        xml = xml.replace(old, new)
    return xml.replace("<n:?xml", "<?xml").replace("xmlns=", "xmlns:n=")


FORMAT_VARIANTS = {
    "UTF-8 declared as ASCII": BASE_XML.replace("UTF-8", "US-ASCII"),
    "leading blank lines": "\n \n" + BASE_XML,
    "byte order mark": "\ufeff" + BASE_XML,
    "crlf": BASE_XML.replace("\n", "\r\n"),
    "utf-16": BASE_XML.replace("UTF-8", "UTF-16").encode("utf-16"),
    "says utf-16": BASE_XML.replace("UTF-8", "UTF-16"),
    "latin-1": BASE_XML.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "undeclared prefix": BASE_XML.replace("xmlns:ncom", "xmlns:other"),
    "prefixes": add_namespace_prefix(BASE_XML),
    "cdata": BASE_XML.replace("Nestlé &amp; Co", "\n<![CDATA[Nestlé & Co]]>\n"),
    "comment in a number": BASE_XML.replace("100.5", "10<!-- checked -->0.5"),
    "padding": BASE_XML.replace("100.5", "\n\t+100.50 ").replace(">-7<", ">-7.<"),
    "lower case": BASE_XML.replace("US0378331005", "us0378331005").replace(">EC<", ">ec<"),
}


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_read_xml_accepts_format_variants(tmp_path, variant):
    expected, actual = load_xml(tmp_path, BASE_XML), load_xml(tmp_path, FORMAT_VARIANTS[variant])
    assert (actual.filings, actual.holdings) == (expected.filings, expected.holdings)
    assert [row["value_usd"] for row in actual.holdings] == [100.5, -7]
    assert actual.holdings[0]["issuer_name"] == "Nestlé & Co"


def build_option_xml(nested=None, **terms):
    reference = nested and build_elements(nestedDerivInfo=nested)
    return build_contract_xml(
        OPTION_TAG, "SWO", descRefInstrmnt=reference, exercisePrice="2", **terms
    )


SWAP = build_contract_xml("swapDeriv", "SWP", notionalAmt="500", curCd="EUR")
FORWARD = build_contract_xml(
    "fwdDeriv", "FWD", amtCurSold="3", curSold="USD", amtCurPur="N/A", curPur="JPY"
)
FUTURE_ON_SWAP = build_contract_xml(
    "futrDeriv",
    "FUT",
    descRefInstrmnt=build_elements(nestedDerivInfo=SWAP),
    notionalAmt="8",
    curCd="USD",
)
EMPTY_FUTURE = build_contract_xml("futrDeriv", "FUT", notionalAmt="N/A", curCd="N/A")


@pytest.mark.parametrize(
    ("derivative", "amounts"),
    [
        (build_option_xml(shareNo="100"), (None, None, None, None, 100)),
        (build_option_xml(principalAmt="900", curCd="USD"), (None,) * 5),
        (build_option_xml(SWAP, shareNo="100"), (500, "EUR", None, None, None)),
        (build_option_xml(SWAP, principalAmt="900", curCd="USD"), (500, "EUR", None, None, None)),
        (
            build_option_xml(build_option_xml(SWAP, principalAmt="900")),
            (500, "EUR", None, None, None),
        ),
        (build_option_xml(FORWARD, shareNo="100"), (None, None, None, 3, None)),
        (build_option_xml(EMPTY_FUTURE, shareNo="100"), (None,) * 5),
    ],
    ids=["shares", "principal", "swap", "swap, principal", "twice", "null leg", "no amount"],
)
def test_read_xml_counts_nested_amounts_of_option_once(tmp_path, derivative, amounts):
    (row,) = load_xml(
        tmp_path, build_filing_xml(build_position_xml(derivativeInfo=derivative))
    ).holdings
    assert tuple(row[name] for name in AMOUNT_COLUMNS) == amounts
    assert (row["derivative_type"], row["exercise_price"]) == ("SWO", 2)


@pytest.mark.parametrize("derivative", [FUTURE_ON_SWAP, build_option_xml(FUTURE_ON_SWAP)])
def test_read_xml_uses_own_notional_of_future_with_nested_contract(tmp_path, derivative):
    (row,) = load_xml(
        tmp_path, build_filing_xml(build_position_xml(derivativeInfo=derivative))
    ).holdings
    assert (row["notional_amount"], row["notional_currency"]) == (8, "USD")


ENTITY_EXPANSION_DOCTYPE = (
    '<!DOCTYPE a [<!ENTITY e "eeee"><!ENTITY f "&e;&e;&e;">]>\n<edgarSubmission '
)
INVALID_FILINGS = {
    "it is empty": " \n",
    "it is a web page": "<!DOCTYPE html><html><h1>Request Rate Threshold Exceeded</h1>",
    "root element is <Error>": "<Error><Code>NoSuchKey</Code></Error>",
    "has a DOCTYPE": BASE_XML.replace("<edgarSubmission ", ENTITY_EXPANSION_DOCTYPE),
    "at line 7, it is not well-formed XML": BASE_XML.replace("&amp;", "&"),
    "at line 17, it is not well-formed XML": build_submission(BASE_XML.replace("&amp;", "&")),
    "Entity 'e' not defined": BASE_XML.replace("&amp;", "&e;"),
    "in its encoding": BASE_XML.encode("latin-1"),
    "unknown encoding 'klingon'": BASE_XML.replace("UTF-8", "klingon"),
    "Extra content at the end": BASE_XML + BASE_XML.partition("\n")[2],
    "several submissions": build_submission(BASE_XML) * 2,
    "ends in the middle of the filing": BASE_XML[:-30],
    "it is a form 13F-HR": build_submission(BASE_XML, form="13F-HR"),
    "'NPORT-NP', not NPORT-P or NPORT-P/A": build_filing_xml(form="NPORT-NP"),
    "repPdDate is missing": build_filing_xml(repPdDate=None),
    "repPdDate is '2025-02-30', not a date": build_filing_xml(repPdDate="2025-02-30"),
    "no series id, series LEI or CIK": build_filing_xml(seriesId=None, seriesLei=None, regCik=None),
    "position 2 ('Bad'), valUSD is '1,5'": build_filing_xml(
        build_position_xml(), build_position_xml(name="Bad", valUSD="1,5")
    ),
    "balance is 'NaN', not a number": build_filing_xml(build_position_xml(balance="NaN")),
    "position 1 ('Widget Co'), there must be": build_filing_xml(build_position_xml(valUSD=None)),
    "with one valUSD": build_filing_xml(build_position_xml("<valUSD>1</valUSD>")),
    "not in formData/invstOrSecs": BASE_XML.replace("invstOrSecs", "holdings"),
    "its positions are not in": BASE_XML.replace(
        "<signature>", build_position_xml() + "<signature>"
    ),
    "at line 1, it ends in the middle": "<a>" * 200_000,
    "Attribute value redefined": BASE_XML.replace("<isin ", '<isin value="1" '),
    "Download it again": build_submission(""),
    "nest over 64 deep": build_filing_xml(build_position_xml("<a>" * 200_000 + "</a>" * 200_000)),
}


@pytest.mark.parametrize("cause", INVALID_FILINGS)
def test_read_xml_rejects_invalid_file_with_location_and_cause(tmp_path, cause):
    assert cause in get_error_message(tmp_path, INVALID_FILINGS[cause])


def test_read_xml_rejects_file_over_size_limit(tmp_path):
    with (tmp_path / "huge.xml").open("wb") as file:
        file.truncate(2 * 1024**3 + 1)
    with pytest.raises(InvalidDataError, match="over the limit of 2 GB"):
        next(read_xml_filing(tmp_path / "huge.xml", "source"))


def test_read_xml_rejects_oversized_element(tmp_path, small_fragments, monkeypatch):
    monkeypatch.setattr(fragments, "MAX_FRAGMENT_CHARS", 5000)
    assert "without a complete position" in get_error_message(
        tmp_path, build_filing_xml(build_position_xml(title="x" * 20_000))
    )


@pytest.mark.parametrize("wrap", [str, build_submission, add_namespace_prefix])
def test_read_xml_yields_all_positions_of_large_filing_in_chunks(tmp_path, small_fragments, wrap):
    commented_position = (
        "" if wrap is add_namespace_prefix else f"<!-- {build_position_xml(valUSD='-1')} -->"
    )
    positions = [build_position_xml(valUSD=n) + commented_position * (n % 3) for n in range(60)]
    loaded = load_xml(tmp_path, wrap(build_filing_xml(*positions)))
    assert [row["value_usd"] for row in loaded.holdings] == list(range(60))
    assert len(loaded.chunks) > 2
    assert loaded.filings[0]["filed_on"] is not None


def test_read_xml_reports_position_number_of_error_in_later_fragment(tmp_path, small_fragments):
    content = build_filing_xml(*[build_position_xml()] * 49, build_position_xml(balance="ten"))
    assert "position 50 " in get_error_message(tmp_path, content)


def test_read_xml_never_yields_filing_row_of_truncated_file(tmp_path, small_fragments):
    content = build_filing_xml(*[build_position_xml()] * 25)
    for end in range(1, len(content) - 1, 397):
        (tmp_path / "cut.xml").write_text(content[:end])
        with pytest.raises(InvalidDataError):
            for chunk in read_xml_filing(tmp_path / "cut.xml", "source"):
                assert chunk.filings is None


def test_read_xml_matches_expected_totals_of_real_filings(shared_data):
    positions, values = Counter(), Counter()
    for path in (shared_data / "nport").iterdir():
        for row in LoadedChunks(read_xml_filing(path, path.name)).holdings:
            key = (row["period_end_date"].isoformat(), row["asset_type"])
            positions[key] += 1
            values[key] += row["value_usd"] or 0
    expected = json.loads((shared_data / "expected" / "nport.json").read_text())
    rows = {
        (row["period_end_date"], row["asset_type"]): row for row in expected["notional_aggregation"]
    }
    assert positions == {key: row["positions"] for key, row in rows.items()}
    assert values == pytest.approx(
        {key: row["market_value_usd"] for key, row in rows.items()}, abs=0.01
    )


def test_read_xml_matches_elementtree_on_real_derivatives(shared_data):
    path = shared_data / "nport" / "0000822977_S000013795_2023-03-31.xml"
    position_elements = ElementTree.fromstring(path.read_text().strip()).findall(".//{*}invstOrSec")
    for element, row in zip(
        position_elements, LoadedChunks(read_xml_filing(path, "source")).holdings, strict=True
    ):
        for tag, column in [("notionalAmt", "notional_amount"), ("amtCurPur", "bought_amount")]:
            raw_value = element.findtext(f".//{{*}}{tag}", "N/A")
            assert row[column] == (None if raw_value == "N/A" else float(raw_value))


@pytest.mark.parametrize("number", [1, 2, 6])
def test_read_xml_reads_sec_specimens(shared_data, number):
    path = shared_data / "spec" / "specimens" / f"N-PORT_Sample_{number}.xml"
    assert len(LoadedChunks(read_xml_filing(path, "source")).holdings) == 1


def test_read_xml_uses_declared_encoding_in_submission(tmp_path):
    content = build_submission(BASE_XML.replace("UTF-8", "ISO-8859-1")).encode("latin-1")
    assert load_xml(tmp_path, content).holdings[0]["issuer_name"] == "Nestlé & Co"
