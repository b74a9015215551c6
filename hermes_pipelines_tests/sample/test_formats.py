import csv
import dataclasses
import json
import re
import zipfile
from pathlib import Path

import pytest

from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.ingest.loader import load_files
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.schemas import SAMPLE_DATA_LABEL
from hermes_pipelines.settings import SAMPLE_MARKER, Settings
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.oracle.model import OptionContract
from hermes_pipelines_tests.sample import dataframes

FILING_COLUMNS = (
    "fund_id", "period_end_date", "is_final", "total_assets", "total_liabilities", "borrowings_usd",
    "cash_usd", "designated_index", "designated_index_id", "class_ids", "monthly_returns",
    "monthly_flows", "interest_rate_risk", "credit_spread_risk", "borrowers",
)  # fmt: skip
HOLDING_COLUMNS = (
    "value_usd", "other_id", "filer_weight_pct", "is_restricted", "loan_value_usd", "is_short",
    "counterparty_name", "counterparty_lei", "underlying", "direction", "put_or_call",
    "expiry_date",
)  # fmt: skip


def test_write_xml_conforms_to_sec_schema(shared_data, tmp_path):
    etree = pytest.importorskip("lxml.etree")
    schema = etree.XMLSchema(file=shared_data / "spec" / "eis_NPORT_Filer.xsd")
    paths = SampleGenerator(fund_count=11, quarter_count=2, mean_positions=200).write_xml(
        tmp_path, "2026Q3"
    )
    categories = set()
    for path in paths:
        xml = re.search(rb"<\?xml.*</edgarSubmission>", path.read_bytes(), re.DOTALL)[0]
        schema.assertValid(etree.fromstring(xml))
        categories.update(re.findall(r'derivCat="(\w+)"', xml.decode()))
    assert categories == {"FWD", "FUT", "SWP", "OPT", "SWO", "WAR", "OTH"}


def test_write_quarter_includes_all_sec_columns(shared_data, zip_paths):
    metadata = json.loads((shared_data / "bulk" / "nport_metadata.json").read_text())
    columns = {table["url"]: table["tableSchema"]["columns"] for table in metadata["tables"]}
    with zipfile.ZipFile(zip_paths[0]) as archive:
        assert len(archive.namelist()) == 20
        for name in archive.namelist():
            header, *lines = archive.read(name).decode().splitlines()
            assert header.split("\t") == [column["name"] for column in columns[name]]
            assert {line.count("\t") for line in lines} == {header.count("\t")}


def test_write_xml_matches_zip_except_nested_contracts(zip_paths, xml_files):
    from_xml, from_zip = oracle.read_filings(xml_files), oracle.read_filings(zip_paths[-1:])
    nested_types = set()
    for xml, bulk in zip(from_xml, from_zip, strict=True):
        for position in xml.positions:
            if isinstance(position.contract, OptionContract) and position.contract.nested:
                nested_types.add(type(position.contract.nested).__name__)
                position.contract.nested = None
            position.details = None
        # The oracle reads these, like `details`, from XML only.
        xml.flows, xml.reinvestments, xml.returns, xml.borrowings = (), (), {}, 0
        origin = {"accession": xml.accession, "content_hash": xml.content_hash, "is_xml": True}
        assert xml == dataclasses.replace(bulk, **origin)
    assert nested_types == {"CurrencyContract", "CurrencyAmount"}


def test_filings_have_sample_marker_and_unassigned_ids(zip_paths):
    filings = dataframes.read_filings(zip_paths)
    assert filings.REGISTRANT_NAME.str.startswith(SAMPLE_DATA_LABEL).all()
    assert filings.CIK.str.fullmatch(r"99\d{8}").all()
    assert filings.SERIES_ID.str.fullmatch(r"(S99\d{7})?").all()
    assert filings.ACCESSION_NUMBER.is_unique


@pytest.fixture(scope="module")
def market_files(sample, tmp_path_factory):
    paths = sample.write_market_files(tmp_path_factory.mktemp("market"))
    return [path.read_text().splitlines() for path in paths]


def test_market_files_start_with_sample_marker(market_files):
    assert [lines[0] for lines in market_files] == [SAMPLE_DATA_LABEL, SAMPLE_DATA_LABEL]


def test_company_table_covers_most_but_not_all_held_stocks(market_files, zip_paths):
    listed_isins = {row["ISIN"] for row in csv.DictReader(market_files[0][1:])}
    holdings = dataframes.read_table(zip_paths, "FUND_REPORTED_HOLDING").merge(
        dataframes.read_table(zip_paths, "IDENTIFIERS")
    )
    stocks = holdings.query("ASSET_CAT == 'EC' and ISSUER_TYPE == 'CORP' and IDENTIFIER_ISIN != ''")
    assert 0.75 < stocks.IDENTIFIER_ISIN.isin(listed_isins).mean() < 0.98


def test_index_closes_cover_every_weekday(market_files):
    rows = list(csv.DictReader(market_files[1][1:]))
    assert (rows[0]["Date"], rows[-1]["Date"], len(rows)) == ("2025-10-01", "2026-09-30", 261)
    assert all(20_000 < float(row["Wilshire 5000"]) < 90_000 for row in rows)


def test_readers_get_same_whole_form_from_xml_and_zip(zip_paths, xml_files, tmp_path):
    """Exclude options on nested contracts, whose terms the data sets omit."""
    results = []
    for name, paths in (("xml", xml_files), ("zip", zip_paths[-1:])):
        settings = Settings(data_dir=tmp_path / name)
        (settings.ensure_directory() / SAMPLE_MARKER).touch()
        assert not any(report.problems for report in load_files(paths, settings))
        with Workspace(read_snapshot(settings), Path(__file__)) as workspace:
            filings = workspace.rows(
                f"SELECT {', '.join(FILING_COLUMNS)} FROM filings ORDER BY ALL"
            )
            holdings = workspace.rows(
                f"SELECT {', '.join(HOLDING_COLUMNS)} FROM holdings "
                "WHERE coalesce(derivative_type, '') NOT IN ('OPT', 'SWO') OR asset_type = 'DE' "
                "ORDER BY ALL"
            )
        results.append((filings, holdings))
    assert results[0] == results[1]
    for rows in results[0]:
        unfilled = [name for name in rows[0] if not any(row[name] for row in rows)]
        assert set(unfilled) <= {"is_final", "borrowings_usd"}  # too few funds to have them
