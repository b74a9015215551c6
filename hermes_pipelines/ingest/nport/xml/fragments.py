"""Parse XML text into trees of bounded size, each checked for well-formedness.

pugixml builds the trees, but it is lenient and reports no line numbers, so libxml2 checks the
same text. A large filing is split between positions, and each fragment is wrapped as a document.
"""

import re
from collections.abc import Iterator

import pygixml
from lxml import etree
from pygixml import ParseFlags, XMLDocument

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.xml.text import XmlText

FRAGMENT_CHARS = 1024**2
MAX_FRAGMENT_CHARS = 16 * 1024**2
MAX_DEPTH = 64
MAX_PREFIXES = 16

_OPENING_TAGS = "<edgarSubmission><formData><invstOrSecs>"
_CLOSING_TAGS = "</invstOrSecs></formData></edgarSubmission>"
_NAMESPACE_PREFIX = re.compile(
    r"""xmlns:([\w.-]+)\s*=\s*["']http://www\.sec\.gov/edgar/nport["']"""
)
_UP_TO_LAST_POSITION = re.compile(r".*</(?:[\w.-]+:)?invstOrSec\s*>", re.DOTALL)
_ROOT_END_TAG = re.compile(r"</(?:[\w.-]+:)?edgarSubmission\s*>")
_FEED_BYTES = 64 * 1024  # libxml2 limits the size of its input buffer
_EXCEEDS_MAX_DEPTH = pygixml.XPathQuery("/*" * (MAX_DEPTH + 1))
_MAX_DEPTH_ERROR = f"its elements nest over {MAX_DEPTH} deep, the maximum for an N-PORT filing"
_PARSE_FLAGS = ParseFlags.DEFAULT | ParseFlags.EMBED_PCDATA


def parse_fragments(text: XmlText) -> Iterator[XMLDocument]:
    """Yield documents that partition the positions.

    The first contains the header and the last the signature.
    """
    checker = _WellFormednessChecker(text.line_offset)
    prefixes: set[str] = set()
    opening_tags = pending = ""
    for block in text:
        split_match = len(pending) > FRAGMENT_CHARS and _UP_TO_LAST_POSITION.match(pending)
        # A split inside a comment does not parse. The next block provides another split point.
        if (
            split_match
            and (
                fragment := _parse_document(opening_tags + split_match[0] + _CLOSING_TAGS, prefixes)
            )
            is not None
        ):
            checker.feed_text(split_match[0])
            yield fragment
            opening_tags, pending = _OPENING_TAGS, pending[split_match.end() :]
        pending += block
        if len(pending) > MAX_FRAGMENT_CHARS:
            checker.feed_text(pending)
            raise InvalidDataError(
                f"it has over {MAX_FRAGMENT_CHARS >> 20} MB of text without a complete position, "
                "so it is not a valid N-PORT filing"
            )
    if (fragment := _parse_document(opening_tags + pending, prefixes)) is None:
        checker.feed_text(pending, is_final=True)
        raise InvalidDataError("its element structure is not that of an N-PORT filing")
    checker.feed_text(pending, is_final=True)
    yield fragment


def _parse_document(text: str, prefixes: set[str]) -> XMLDocument | None:
    """Parse `text` with N-PORT's namespace prefixes removed. Return None on a syntax error."""
    prefixes.update(_NAMESPACE_PREFIX.findall(text))
    if len(prefixes) > MAX_PREFIXES:
        raise InvalidDataError(f"it declares over {MAX_PREFIXES} prefixes for the N-PORT namespace")
    for prefix in prefixes:
        text = text.replace(f"<{prefix}:", "<").replace(f"</{prefix}:", "</")
    try:
        document: XMLDocument = pygixml.parse_string(text, _PARSE_FLAGS)
    except (pygixml.PygiXMLError, UnicodeError):
        return None
    if _EXCEEDS_MAX_DEPTH.evaluate_boolean(document.root):
        raise InvalidDataError(_MAX_DEPTH_ERROR)
    return document


class _WellFormednessChecker:
    def __init__(self, line_offset: int) -> None:
        self._line_offset = line_offset
        self._parser = etree.XMLParser(target=_DiscardingTarget(), encoding="utf-8")

    def feed_text(self, text: str, is_final: bool = False) -> None:
        is_closing = False
        try:
            data = text.encode(errors="surrogateescape")
            for start in range(0, len(data) + 1, _FEED_BYTES):
                self._parser.feed(data[start : start + _FEED_BYTES])
            if is_final:
                is_closing = True
                self._parser.close()
        except etree.XMLSyntaxError:
            first_error = self._parser.feed_error_log.filter_from_fatals()[0]
            message = first_error.message.strip()[:200]
            cause = (
                "it ends in the middle of the filing"
                if is_closing and not _ROOT_END_TAG.search(text)
                else f"it is not well-formed XML in its encoding: {message}"
            )
            line_number = first_error.line + self._line_offset
            raise InvalidDataError(f"at line {line_number}, {cause}. Download it again") from None


class _DiscardingTarget:
    """A parser target without element handlers, so that lxml builds nothing."""

    def doctype(self, *_: object) -> None:
        raise InvalidDataError(
            "it has a DOCTYPE, which no N-PORT filing has. Entities are never resolved"
        )

    def close(self) -> None:
        pass
