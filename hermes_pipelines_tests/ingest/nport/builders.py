"""Build small filings and data sets in the SEC's formats."""

import zipfile

import pyarrow as pa

from hermes_pipelines.ingest.nport.bulk import read_bulk_data_set
from hermes_pipelines.ingest.nport.xml import read_xml_filing

FIRST_ACCESSION, SECOND_ACCESSION, THIRD_ACCESSION = (f"0000000001-25-00000{n}" for n in (1, 2, 3))
LEI = "549300G6KNDK44WUN559"

DEFAULT_GENERAL_INFO = {
    "regName": "Acme Trust",
    "regCik": "36405",
    "seriesName": "Acme Fund",
    "seriesId": "S000000001",
    "seriesLei": LEI,
    "repPdEnd": "2025-12-31",
    "repPdDate": "2025-03-28",
}
DEFAULT_POSITION = {
    "name": "Widget Co",
    "lei": LEI,
    "title": "Widget common",
    "cusip": "037833100",
    "identifiers": '<isin value="US0378331005"/>',
    "balance": "10",
    "units": "NS",
    "curCd": "USD",
    "valUSD": "100.5",
    "payoffProfile": "Long",
    "assetCat": "EC",
    "issuerCat": "CORP",
    "invCountry": "US",
    "fairValLevel": "1",
}


def build_elements(**children):
    return "".join(f"<{tag}>{text}</{tag}>" for tag, text in children.items() if text is not None)


def build_position_xml(extra="", **overrides):
    return f"<invstOrSec>{build_elements(**DEFAULT_POSITION | overrides)}{extra}</invstOrSec>\n"


def build_contract_xml(tag, category, **children):
    return f'<{tag} derivCat="{category}">{build_elements(**children)}</{tag}>'


def build_filing_xml(*positions, form="NPORT-P", header="", **general_info):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<edgarSubmission xmlns="http://www.sec.gov/edgar/nport" '
        'xmlns:ncom="http://www.sec.gov/edgar/nportcommon">\n'
        f"<headerData><submissionType>{form}</submissionType>{header}</headerData>\n"
        f"<formData><genInfo>{build_elements(**DEFAULT_GENERAL_INFO | general_info)}</genInfo>\n"
        "<fundInfo><netAssets>1000</netAssets></fundInfo>\n"
        f"<invstOrSecs>\n{''.join(positions)}</invstOrSecs>\n"
        "<signature><ncom:dateSigned>2025-05-20</ncom:dateSigned></signature>\n"
        "</formData></edgarSubmission>\n"
    )


def build_submission(xml, form="NPORT-P"):
    return (
        f"<SEC-DOCUMENT>{FIRST_ACCESSION}.txt : 20250528\n<SEC-HEADER>\n"
        f"ACCESSION NUMBER:\t\t{FIRST_ACCESSION}\n"
        "FILED AS OF DATE:\t\t20250528\n<SERIES-ID>S000000077\n</SEC-HEADER>\n"
        f"<DOCUMENT>\n<TYPE>{form}\n<TEXT>\n<XML>\n{xml}</XML>\n</TEXT>\n</DOCUMENT>\n"
        "<DOCUMENT>\n<TYPE>NPORT-EX\n<TEXT>\n<HTML>R&D</HTML>\n</TEXT>\n</DOCUMENT>\n"
        "</SEC-DOCUMENT>\n"
    )


TABLE_HEADERS = {
    "SUBMISSION": "ACCESSION_NUMBER FILING_DATE SUB_TYPE REPORT_ENDING_PERIOD REPORT_DATE",
    "REGISTRANT": "ACCESSION_NUMBER CIK REGISTRANT_NAME CITY",
    "FUND_REPORTED_INFO": "ACCESSION_NUMBER SERIES_NAME SERIES_ID SERIES_LEI NET_ASSETS",
    "FUND_REPORTED_HOLDING": (
        "ACCESSION_NUMBER HOLDING_ID ISSUER_NAME ISSUER_LEI ISSUER_TITLE ISSUER_CUSIP BALANCE UNIT "
        "OTHER_UNIT_DESC CURRENCY_CODE CURRENCY_VALUE EXCHANGE_RATE PAYOFF_PROFILE ASSET_CAT "
        "ISSUER_TYPE INVESTMENT_COUNTRY FAIR_VALUE_LEVEL DERIVATIVE_CAT"
    ),
    "IDENTIFIERS": "HOLDING_ID IDENTIFIERS_ID IDENTIFIER_ISIN IDENTIFIER_TICKER OTHER_IDENTIFIER",
    "DEBT_SECURITY": (
        "HOLDING_ID MATURITY_DATE COUPON_TYPE ANNUALIZED_RATE IS_DEFAULT ARE_ANY_INTEREST_PAYMENT "
        "IS_ANY_PORTION_INTEREST_PAID IS_CONVTIBLE_MANDATORY IS_CONVTIBLE_CONTINGENT"
    ),
    "FUT_FWD_NONFOREIGNCUR_CONTRACT": "HOLDING_ID NOTIONAL_AMOUNT CURRENCY_CODE",
    "NONFOREIGN_EXCHANGE_SWAP": "HOLDING_ID NOTIONAL_AMOUNT CURRENCY_CODE",
    "OTHER_DERIV_NOTIONAL_AMOUNT": (
        "HOLDING_ID OTHER_DERIV_NOTIONAL_AMOUNT_ID NOTIONAL_AMOUNT CURRENCY_CODE"
    ),
    "FWD_FOREIGNCUR_CONTRACT_SWAP": (
        "HOLDING_ID CURRENCY_SOLD_AMOUNT DESC_CURRENCY_SOLD CURRENCY_PURCHASED_AMOUNT "
        "DESC_CURRENCY_PURCHASED"
    ),
    "SWAPTION_OPTION_WARNT_DERIV": (
        "HOLDING_ID SHARES_CNT PRINCIPAL_AMOUNT CURRENCY_CODE EXERCISE_PRICE"
    ),
}
HOLDING_TABLE = "FUND_REPORTED_HOLDING"
DEFAULT_HOLDING_ROW = {
    "ISSUER_NAME": "Widget Co",
    "ISSUER_LEI": LEI,
    "ISSUER_TITLE": "Widget common",
    "ISSUER_CUSIP": "037833100",
    "BALANCE": "10",
    "UNIT": "NS",
    "CURRENCY_CODE": "USD",
    "CURRENCY_VALUE": "100.5",
    "PAYOFF_PROFILE": "Long",
    "ASSET_CAT": "EC",
    "ISSUER_TYPE": "CORP",
    "INVESTMENT_COUNTRY": "US",
    "FAIR_VALUE_LEVEL": "1",
}


class DataSetBuilder(dict):
    """Maps each table to its lines, header first."""

    def __init__(self, *accessions):
        super().__init__(
            {name: ["\t".join(header.split())] for name, header in TABLE_HEADERS.items()}
        )
        for number, accession in enumerate(accessions, 1):
            self.add_row("SUBMISSION", accession, "20-MAY-2025", "NPORT-P", "", "28-MAR-2025")
            self.add_row("REGISTRANT", accession, "36405", "Acme Trust", "Malvern")
            self.add_row("FUND_REPORTED_INFO", accession, "Acme Fund", f"S{number:09}", LEI, "1000")

    def add_row(self, table, *fields):
        self[table].append("\t".join(map(str, fields)))

    def add_holding(self, accession, holding_id, **overrides):
        row = (
            {"ACCESSION_NUMBER": accession, "HOLDING_ID": holding_id}
            | DEFAULT_HOLDING_ROW
            | overrides
        )
        self.add_row(
            HOLDING_TABLE, *(row.get(name, "") for name in TABLE_HEADERS[HOLDING_TABLE].split())
        )

    def encode_files(self):
        return {
            f"{name}.tsv": "\n".join([*lines, ""]).encode(errors="surrogateescape")
            for name, lines in self.items()
        }

    def write_archive(self, directory):
        return write_zip(directory, self.encode_files())


def write_zip(directory, files):
    with zipfile.ZipFile(directory / "quarter.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return directory / "quarter.zip"


class LoadedChunks:
    """The rows from a reader's chunks that would take effect in the lake."""

    def __init__(self, chunks):
        self.chunks = list(chunks)
        self.filings = _concat_rows(chunk.filings for chunk in self.chunks)
        keys = {row["filing_key"] for row in self.filings}
        holdings = _concat_rows(chunk.holdings for chunk in self.chunks)
        self.holdings = [row for row in holdings if row["filing_key"] in keys]
        self.exclusions = [message for chunk in self.chunks for message in chunk.exclusions]
        self.accessions = [row["accession"] for row in self.filings]


def _concat_rows(tables):
    return pa.concat_tables(table for table in tables if table is not None).to_pylist()


def load_xml(directory, content):
    path = directory / "filing.xml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return LoadedChunks(read_xml_filing(path, "source"))


def load_bulk(path):
    return LoadedChunks(read_bulk_data_set(path, "source"))
