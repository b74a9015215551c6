"""Extract a filing's XML text from a plain file or from EDGAR's full submission."""

import re
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from itertools import chain

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.detection import detect_unicode_encoding

BLOCK_CHARS = 4 * 1024**2

_DECLARED_ENCODING = re.compile(
    rb"""(?:^|<XML>)\s*<\?xml[^>]*encoding=["'](?!utf|(?:us-)?ascii)([\w-]+)""", re.IGNORECASE
)
_HEAD_BYTES = 64 * 1024  # EDGAR's header precedes the XML declaration
_SUBMISSION_START = re.compile(r"<(SEC-DOCUMENT|SEC-HEADER|SUBMISSION|DOCUMENT)>")
_WEB_PAGE = re.compile(r"<(!doctype\s+)?html", re.IGNORECASE)
_HEADER_FIELDS = {
    "accession": re.compile(r"(?:ACCESSION NUMBER:|<ACCESSION-NUMBER>)\s*(\d{10}-\d\d-\d{6})"),
    "filed_on": re.compile(r"(?:FILED AS OF DATE:|<FILING-DATE>)\s*(\d{4})(\d\d)(\d\d)"),
    "series_id": re.compile(r"<SERIES-ID>\s*(S\d{9})"),
}
_FORM_TYPE = re.compile(r"<TYPE>([\w/ -]{1,20})")
_XML_END_TAG = "</XML>"


class XmlText:
    """Iterates over the XML in blocks. Undecodable bytes become lone surrogates."""

    def __init__(self, file: BufferedReader) -> None:
        encoding = _detect_encoding(file.read(_HEAD_BYTES))
        file.seek(0)
        self._text = TextIOWrapper(file, encoding, "surrogateescape", newline="")
        first_block = self._text.read(BLOCK_CHARS)
        self._is_submission = bool(_SUBMISSION_START.match(first_block.lstrip()))
        header, body = _split_submission(first_block) if self._is_submission else ("", first_block)
        self._first_block = body.lstrip()
        self.line_offset = first_block.count("\n", 0, len(first_block) - len(self._first_block))
        self.header = _parse_header_fields(header)
        """The filing's fields from EDGAR's header, by column."""
        if not self._first_block:
            raise InvalidDataError("it is empty. Download it again")
        if not self._is_submission and _WEB_PAGE.search(self._first_block, 0, 1000):
            raise InvalidDataError(
                "it is a web page, such as EDGAR's rendering of a filing or an error page. "
                "Download the filing's raw primary_doc.xml or its full-submission .txt"
            )

    def __iter__(self) -> Iterator[str]:
        remaining_blocks = iter(lambda: self._text.read(BLOCK_CHARS), "")
        blocks = chain([self._first_block], remaining_blocks)
        return _read_until_end_tag(blocks) if self._is_submission else blocks


def _read_until_end_tag(blocks: Iterator[str]) -> Iterator[str]:
    """Yield the text before `</XML>`, omitting the exhibits that follow it."""
    carryover = ""
    for block in blocks:
        text, end_tag, trailing_text = (carryover + block).partition(_XML_END_TAG)
        if end_tag:
            if any(
                "<SEC-DOCUMENT>" in later_block for later_block in chain([trailing_text], blocks)
            ):
                raise InvalidDataError(
                    "it contains several submissions. Save each as a separate file"
                )
            yield text
            return
        yield text[: -len(_XML_END_TAG)]
        carryover = text[-len(_XML_END_TAG) :]
    yield carryover


def _detect_encoding(head: bytes) -> str:
    if not (declared := _DECLARED_ENCODING.match(head, max(head.find(b"<XML>"), 0))):
        return detect_unicode_encoding(head)
    name = declared[1].decode()
    try:
        b"<".decode(name)
    except (LookupError, UnicodeError):
        raise InvalidDataError(
            f"it declares the unknown encoding {name!r}. Save it as UTF-8"
        ) from None
    return name


def _split_submission(first_block: str) -> tuple[str, str]:
    header, start_tag, body = first_block.partition("<XML>")
    form = _FORM_TYPE.search(header)
    if form and not form[1].startswith("NPORT-P"):
        raise InvalidDataError(
            f"it is a form {form[1].strip()}. Only NPORT-P and NPORT-P/A can be loaded"
        )
    if not start_tag:
        raise InvalidDataError("this EDGAR submission contains no XML document. Download it again")
    return header, body


def _parse_header_fields(header: str) -> dict[str, str]:
    """Return the fields that have one distinct value: a header may list several series."""
    matches_by_column = {
        column: set(pattern.findall(header)) for column, pattern in _HEADER_FIELDS.items()
    }
    unique_matches = {
        column: matches.pop() for column, matches in matches_by_column.items() if len(matches) == 1
    }
    return {
        column: match if isinstance(match, str) else "-".join(match)
        for column, match in unique_matches.items()
    }
