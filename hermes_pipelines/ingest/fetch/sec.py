"""Download the SEC's quarterly data sets and a fund's filings from EDGAR."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from hermes_pipelines.errors import FatalError, InvalidDataError
from hermes_pipelines.ingest.fetch.http_client import RateLimitedHttpClient, RemoteNotFoundError
from hermes_pipelines.ingest.fund_tickers import parse_fund_tickers
from hermes_pipelines.ingest.nport import detection
from hermes_pipelines.ingest.reports import ProgressCallback, ignore_progress
from hermes_pipelines.settings import Settings

_PAGE_SIZE = 100
_MAX_FILINGS = 2000
_FORM_TYPES = ("NPORT-P", "NPORT-P/A")
_USER_AGENT_PATTERN = re.compile(r"(?=.*\S@\S+\.\w)[ -~]+")
_SERIES_ID_PATTERN = re.compile(r"S\d{9}")
_FILING_LINK_PATTERN = re.compile(
    r"/edgar/data/(?P<cik>\d+)/(\d+/)?(?P<accession>\d{10}-\d\d-\d{6})"
)
_XML_SERIES_ID_PATTERN = re.compile(rb"<(?:\w+:)?seriesId>\s*(S(?!0{9})\d{9})")
_HEADER_SERIES_ID_PATTERN = re.compile(rb"<SERIES-ID>\s*(S\d{9})")


@dataclass(frozen=True)
class EdgarFiling:
    cik: int
    accession: str

    @property
    def file_name(self) -> str:
        """The name of the full submission file, which has the accession number and filing date."""
        return f"{self.accession}.txt"


class _CompanyTicker(msgspec.Struct):
    cik_str: int
    ticker: str


def create_client(settings: Settings) -> RateLimitedHttpClient:
    user_agent = (settings.sec_user_agent or "").strip()
    if not _USER_AGENT_PATTERN.fullmatch(user_agent):
        raise FatalError(
            "The SEC requires a contact in the User-Agent header. Set SEC_USER_AGENT to your "
            'organization and a contact address in ASCII, such as "Example Capital '
            'data@example.com".'
        )
    return RateLimitedHttpClient(
        "the SEC",
        settings.sec_base_url or "https://www.sec.gov",
        user_agent,
        auth_error_hint="Check that SEC_USER_AGENT has your organization and a valid contact "
        "address. The SEC also blocks a network for ten minutes once it exceeds ten requests "
        "per second.",
    )


def download_quarter(client: RateLimitedHttpClient, file: Path, progress: ProgressCallback) -> None:
    path = f"/files/dera/data/form-n-port-data-sets/{file.name}"
    client.download_file(path, file, zipfile.is_zipfile, detection.MAX_DATA_SET_BYTES, progress)


def download_filing(client: RateLimitedHttpClient, filing: EdgarFiling, file: Path) -> None:
    directory = f"/Archives/edgar/data/{filing.cik}/{filing.accession.replace('-', '')}"
    path = f"{directory}/{filing.file_name}"
    client.download_file(
        path, file, _is_complete_submission, detection.MAX_FILING_BYTES, ignore_progress
    )


def is_series_id(name: str) -> bool:
    return bool(_SERIES_ID_PATTERN.fullmatch(name))


def download_fund_tickers(client: RateLimitedHttpClient, file: Path) -> dict[str, str]:
    """Save company_tickers_mf.json as `file`, and return its series ids by ticker."""
    body, table = client.get_document(
        "/files/company_tickers_mf.json", lambda body: (body, parse_fund_tickers(body))
    )
    file.write_bytes(body)
    return dict(zip(table["ticker"].to_pylist(), table["series_id"].to_pylist(), strict=True))


def resolve_cik(client: RateLimitedHttpClient, ticker: str) -> str:
    """Return the CIK of a fund that has no series (SPY, closed-end funds)."""
    ciks_by_ticker = client.get_document("/files/company_tickers.json", _parse_company_tickers)
    if cik := ciks_by_ticker.get(ticker):
        return cik
    raise RemoteNotFoundError(
        "The SEC lists no such ticker. Use the fund's series id, such as S000002839."
    )


def list_filings(client: RateLimitedHttpClient, filer_id: str) -> list[EdgarFiling]:
    """List N-PORT filings by series id where there is one, since a CIK covers an entire trust."""
    filings: dict[EdgarFiling, None] = {}
    start = 0
    while start < _MAX_FILINGS:
        query = {"action": "getcompany", "CIK": filer_id, "type": "NPORT-P", "output": "atom"}
        feed = client.get_document(
            "/cgi-bin/browse-edgar", _parse_feed, **query, start=start, count=_PAGE_SIZE
        )
        filings |= dict.fromkeys(_extract_filings(feed))
        entry_count = len(feed.findall("{*}entry"))
        start += entry_count
        has_more = entry_count == _PAGE_SIZE or feed.find("{*}link[@rel='next']") is not None
        if not (entry_count and has_more):
            return list(filings)
    raise InvalidDataError(
        f"EDGAR lists over {_MAX_FILINGS:,} filings for {filer_id}, which exceeds the limit for "
        "one fund."
    )


def is_filed_for(file: Path, filer_id: str) -> bool:
    with file.open("rb") as submission:
        head = submission.read(2**20)
    series_ids = _XML_SERIES_ID_PATTERN.findall(head) or _HEADER_SERIES_ID_PATTERN.findall(head)
    return set(series_ids) == ({filer_id.encode()} if is_series_id(filer_id) else set())


def _is_complete_submission(file: Path) -> bool:
    with file.open("rb") as submission:
        head = submission.read(1000)
        submission.seek(max(0, file.stat().st_size - 1000))
        return b"<SEC-DOCUMENT>" in head and b"</SEC-DOCUMENT>" in submission.read()


def _parse_company_tickers(body: bytes) -> dict[str, str]:
    companies = msgspec.json.decode(body, type=dict[str, _CompanyTicker]).values()
    return {company.ticker.upper(): f"{company.cik_str:010}" for company in companies}


def _parse_feed(body: bytes) -> ElementTree.Element:
    if b"No matching" in body and b"<feed" not in body:
        raise RemoteNotFoundError("EDGAR has no such fund. Check the series id.")
    try:
        feed = ElementTree.fromstring(body.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(error) from None
    if not feed.tag.endswith("feed"):
        raise ValueError("not an Atom feed")
    return feed


def _extract_filings(feed: ElementTree.Element) -> Iterator[EdgarFiling]:
    """Yield the feed's N-PORT filings.

    Only the CIK and accession number are read, so a link in the feed cannot point a download at
    another host.
    """
    for entry in feed.iterfind("{*}entry"):
        if entry.findtext(".//{*}filing-type", "").strip() not in _FORM_TYPES:
            continue
        # Parse both from the link: the accession number's element has had two different names.
        if not (match := _FILING_LINK_PATTERN.search(entry.findtext(".//{*}filing-href", ""))):
            raise InvalidDataError("EDGAR listed a filing without its accession number or CIK.")
        yield EdgarFiling(int(match["cik"]), match["accession"])
