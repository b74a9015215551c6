"""Read one NPORT-P or NPORT-P/A filing, as XML or as EDGAR's full submission."""

from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

import pyarrow as pa
from pygixml import XMLNode, XPathQuery

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.chunks import FilingChunk, compute_filing_key
from hermes_pipelines.ingest.nport.cleaning import clean_holdings, complete_filings
from hermes_pipelines.ingest.nport.detection import MAX_FILING_BYTES
from hermes_pipelines.ingest.nport.field_parsing import (
    OPTIONAL_FIELDS,
    InvalidField,
    clean_records,
    clean_values,
    format_ignored_values,
)
from hermes_pipelines.ingest.nport.xml import fields, groups
from hermes_pipelines.ingest.nport.xml.fields import read_field
from hermes_pipelines.ingest.nport.xml.fragments import parse_fragments
from hermes_pipelines.ingest.nport.xml.text import XmlText
from hermes_pipelines.schemas import Row

CHUNK_ROWS = 100_000

_POSITIONS = XPathQuery("formData/invstOrSecs/*")
_ANY_POSITION = XPathQuery("//invstOrSec")
_POSITION_OUTSIDE_LIST = XPathQuery("formData/invstOrSec")
_MALFORMED_POSITIONS = XPathQuery(
    "formData/invstOrSecs/*[name() != 'invstOrSec' or count(valUSD) != 1]"
)


def read_xml_filing(path: Path, source_id: str) -> Iterator[FilingChunk]:
    """Yield chunks of holdings. The last also has the filing, once the file is validated."""
    size_bytes = path.stat().st_size
    try:
        if size_bytes > MAX_FILING_BYTES:
            raise InvalidDataError(
                f"it is over the limit of {MAX_FILING_BYTES >> 30} GB for one filing"
            )
        with path.open("rb") as file:
            yield from _read_chunks(file, size_bytes, source_id)
    except InvalidDataError as error:
        raise InvalidDataError(f"{path.name}: {error}.") from None
    except UnicodeError:
        raise InvalidDataError(
            f"{path.name}: it is not valid text in its encoding. Download it again."
        ) from None


def _read_chunks(file: BufferedReader, size_bytes: int, source_id: str) -> Iterator[FilingChunk]:
    text = XmlText(file)
    buffered_tables: list[pa.Table] = []
    ignored_values: list[str] = []
    position_count = 0
    for fragment_index, fragment in enumerate(parse_fragments(text)):
        if sum(map(len, buffered_tables)) >= CHUNK_ROWS:
            yield FilingChunk(
                pa.concat_tables(buffered_tables), fraction_read=min(file.tell() / size_bytes, 0.99)
            )
            buffered_tables = []
        if fragment_index == 0:
            filing = _read_filing_row(fragment.root, text.header, source_id, ignored_values)
        buffered_tables.append(
            _read_holdings(fragment.root, filing, position_count, ignored_values)
        )
        position_count += len(buffered_tables[-1])
    if fragment_index and "filed_on" not in text.header:
        filing = _set_signature_date(filing, fragment.root)
    yield FilingChunk(
        pa.concat_tables(buffered_tables), filing, notes=format_ignored_values(ignored_values)
    )


def _read_filing_fields(root: XMLNode, header: dict[str, str]) -> dict[str, str | None]:
    """Return the filing's fields as text, by column.

    The XML's `accessionNumber` is ignored: it identifies the filing that an amendment amends.
    """
    if root.name != "edgarSubmission":
        raise InvalidDataError(
            f"it is not an N-PORT filing: its root element is <{root.name[:60]}>"
        )
    filing_fields = fields.read_filing_fields(root)
    if not filing_fields["form"]:
        raise InvalidDataError("it is not an N-PORT filing: it has no headerData/submissionType")
    stated_ids = [
        filing_fields["series_id"] or "",
        read_field(root, fields.HEADER_SERIES_ID_PATH),
        header.get("series_id", ""),
    ]
    return filing_fields | {
        "series_id": next(filter(None, clean_values("series_id", stated_ids)), None),
        "accession": header.get("accession"),
        "filed_on": header.get("filed_on") or read_field(root, fields.DATE_SIGNED_PATH),
    }


def _read_filing_row(
    root: XMLNode, header: dict[str, str], source_id: str, ignored_values: list[str]
) -> pa.Table:
    row: Row = _read_filing_fields(root, header)
    ignored_values += _check_errors(clean_records([row]), _describe_filing_error)
    row |= {"filing_key": compute_filing_key(source_id), "source_id": source_id, "origin": "xml"}
    row["class_ids"] = groups.read_class_ids(root)
    entries_by_group, group_errors = groups.read_groups(root)
    filing, errors = complete_filings([row], entries_by_group.items())
    ignored_values += group_errors + _check_errors(errors, _describe_filing_error)
    return filing


def _set_signature_date(filing: pa.Table, root: XMLNode) -> pa.Table:
    row = {"filed_on": read_field(root, fields.DATE_SIGNED_PATH)}
    _check_errors(clean_records([row]), _describe_filing_error)
    dates = pa.array([row["filed_on"]], pa.date32())
    return filing.set_column(filing.column_names.index("filed_on"), "filed_on", dates)


def _check_errors(errors: list[InvalidField], describe: Callable[[InvalidField], str]) -> list[str]:
    """Raise for the first error in a required field. Otherwise return the cause of each error."""
    for error in errors:
        if error.column not in OPTIONAL_FIELDS:
            raise InvalidDataError(describe(error))
    return list(map(describe, errors))


def _describe_filing_error(error: InvalidField) -> str:
    labels = fields.FILING_PATHS | {"filed_on": "the filing's date", "fund_id": "the fund"}
    return f"{labels[error.column]} {error.problem}"


def _read_holdings(
    root: XMLNode, filing: pa.Table, position_offset: int, ignored_values: list[str]
) -> pa.Table:
    positions = [match.node for match in _POSITIONS.evaluate_node_set(root)]

    def describe_position(row_index: int) -> str:
        name = read_field(positions[row_index], "name")[:60]
        return f"in position {position_offset + row_index + 1} ({name!r})"

    def describe_error(error: InvalidField) -> str:
        paths = fields.POSITION_PATHS[error.column].split(" | ")
        element_name = " or ".join(path.partition("[")[0] for path in paths)
        return f"{describe_position(error.row_index)}, {element_name} {error.problem}"

    if (_POSITION_OUTSIDE_LIST if positions or position_offset else _ANY_POSITION).evaluate_boolean(
        root
    ):
        raise InvalidDataError("its positions are not in formData/invstOrSecs, as N-PORT requires")
    if malformed := _MALFORMED_POSITIONS.evaluate_node_set(root):
        location = describe_position(positions.index(malformed[0].node))
        raise InvalidDataError(f"{location}, there must be one invstOrSec with one valUSD")
    fields.drop_placeholder_identifiers(root)
    raw_table = fields.read_position_columns(positions).slice(0, len(positions))
    for name in ("filing_key", "period_end_date"):
        raw_table = raw_table.append_column(name, pa.repeat(filing[name][0], len(raw_table)))
    holdings, errors = clean_holdings(raw_table)
    ignored_values += _check_errors(errors, describe_error)
    return holdings
