"""Read the evaluation files into plain objects. Like `oracle`, this imports no product code."""

import csv
import re
from types import SimpleNamespace
from xml.etree import ElementTree

from hermes_pipelines_tests.oracle.model import parse_text
from hermes_pipelines_tests.oracle.rules import select_effective_filings, set_notionals
from hermes_pipelines_tests.oracle.xml_files import read_xml


def read_portfolios(directory):
    """Return the effective filings, with the names and codes that `oracle` does not read."""
    with (directory / "sample_companies.csv").open() as file:
        next(file)
        sectors = {row["Name"]: row["Sector"] for row in csv.DictReader(file)}
    paths = sorted(path for path in directory.iterdir() if path.suffix in (".xml", ".txt"))
    versions = [_read_filing_with_details(path, sectors) for path in paths]
    registrants = {version.cik: version.registrant for version in versions}
    filings = select_effective_filings(versions)  # copies only the declared fields
    set_notionals(filings)
    names = {
        filing.fund: filing.name for filing in sorted(filings, key=lambda filing: filing.period)
    }
    return [
        SimpleNamespace(
            **vars(filing) | {"name": names[filing.fund], "registrant": registrants[filing.cik]},
            period=filing.period,
            day=filing.period.isoformat(),
            quarter=f"{filing.period.year}Q{(filing.period.month + 2) // 3}",
        )
        for filing in filings
    ]


def _read_filing_with_details(path, sectors):
    filing = read_xml(path)
    [xml] = re.findall("<edgarSubmission.*</edgarSubmission>", path.read_text(), re.DOTALL)
    root = ElementTree.fromstring(xml)
    filing.registrant = root.findtext(".//{*}regName")
    filing.name = parse_text(root.findtext(".//{*}seriesName")) or filing.registrant
    for position, holding in zip(filing.positions, root.findall(".//{*}invstOrSec"), strict=True):
        ticker = holding.find("{*}identifiers/{*}ticker")
        position.issuer = parse_text(holding.findtext("{*}name"))
        position.title = holding.findtext("{*}title")
        position.ticker = None if ticker is None else ticker.get("value")
        position.country = parse_text(holding.findtext("{*}invCountry"))
        position.is_short = holding.findtext("{*}payoffProfile") == "Short"
        position.in_default = holding.findtext("{*}debtSec/{*}isDefault") == "Y"
        position.sector = sectors.get(position.issuer) if position.issuer_type == "CORP" else None
    return filing
