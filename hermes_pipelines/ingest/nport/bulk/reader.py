"""Read the SEC's quarterly N-PORT data set from a zip or a directory."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.chunks import FilingChunk
from hermes_pipelines.ingest.nport.bulk.details import HoldingDetails
from hermes_pipelines.ingest.nport.bulk.error_attribution import ErrorAttributor
from hermes_pipelines.ingest.nport.bulk.files import TableFile, open_tables
from hermes_pipelines.ingest.nport.bulk.filings import BulkFilings
from hermes_pipelines.ingest.nport.bulk.malformed_lines import InvalidRow
from hermes_pipelines.ingest.nport.bulk.table_reader import BulkTableReader
from hermes_pipelines.ingest.nport.bulk.table_selection import TableSelection
from hermes_pipelines.ingest.nport.cleaning import complete_holdings
from hermes_pipelines.ingest.nport.field_parsing import format_ignored_values
from hermes_pipelines.schemas import HOLDINGS

CHUNK_ROWS = 250_000
_BONDS_WITHOUT_TERMS_THRESHOLD = 100


def read_bulk_data_set(path: Path, source_id: str) -> Iterator[FilingChunk]:
    """Yield chunks of holdings. The last also has the filings, once exclusions are known."""
    try:
        with open_tables(path) as files:
            yield from _read_chunks(files, path.name, source_id)
    except InvalidDataError as error:
        raise InvalidDataError(f"{path.name}: {error}.") from None


def _read_chunks(
    files: dict[str, TableFile], file_name: str, source_id: str
) -> Iterator[FilingChunk]:
    selection = TableSelection(files)
    holdings_reader = selection.holdings_reader
    filings = BulkFilings(selection.filing_readers, source_id)
    details = HoldingDetails(selection.detail_readers)

    total_bytes = sum(file.size for file in files.values())
    bytes_read = total_bytes - holdings_reader.file.size
    buffered_tables: list[pa.Table] = []
    row_keys: list[pa.Table] = []
    invalid_rows: list[InvalidRow] = []
    bonds_without_terms = 0
    for batch in holdings_reader.read_batches(partial(_join_holdings, filings, details)):
        if sum(map(len, buffered_tables)) >= CHUNK_ROWS:
            yield FilingChunk(
                pa.concat_tables(buffered_tables), fraction_read=bytes_read / total_bytes
            )
            buffered_tables = []
        rows, bytes_read = batch.rows, bytes_read + batch.size_bytes
        invalid_rows += batch.invalid_rows
        if not details.has_values("is_default"):  # defaulted bonds would look performing
            bonds_without_terms += len(pc.indices_nonzero(pc.equal(rows["asset_type"], "DBT")))
            if bonds_without_terms >= _BONDS_WITHOUT_TERMS_THRESHOLD:
                raise InvalidDataError(
                    "it contains bonds, but DEBT_SECURITY.tsv has no rows. Download it again"
                )
        row_offset = sum(map(len, row_keys))
        row_keys.append(rows.select(["holding_id", "filing"]))
        if rows["filing"].null_count:
            invalid_rows += _find_unknown_filing_rows(holdings_reader, rows, row_offset)
            rows = rows.filter(rows["filing"].is_valid())
        buffered_tables.append(rows.select(HOLDINGS.column_names))

    attributor = ErrorAttributor(pa.concat_tables(row_keys), filings.accessions)
    for accession, cause in chain(
        attributor.attribute_invalid_rows(invalid_rows),
        attributor.attribute_holding_errors(details.errors),
        attributor.attribute_missing_holdings(
            details.get_unmatched_ids(), invalid_rows, holdings_reader.file.name
        ),
    ):
        filings.exclude_filing(accession, cause)
    messages = tuple(f"{file_name}: {message}." for message in filings.format_exclusions())
    notes = (
        *filings.format_notes(),
        *selection.format_notes(),
        *format_ignored_values(selection.list_ignored_values() + details.ignored_values),
        *attributor.notes,
    )
    yield FilingChunk(
        pa.concat_tables(buffered_tables), filings.get_valid_filings(), messages, notes=notes
    )


def _join_holdings(filings: BulkFilings, details: HoldingDetails, rows: pa.Table) -> pa.Table:
    """Return complete holdings plus `accession`, `holding_id` and the `filing` index."""
    filing_indexes = pc.index_in(rows["accession"], filings.table["accession"])
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    columns |= details.look_up_columns(rows["holding_id"].fill_null(-1).to_numpy())
    for name in ("filing_key", "period_end_date"):
        columns[name] = filings.table[name].take(filing_indexes)
    holdings = complete_holdings(pa.table(columns))
    for name in ("accession", "holding_id"):
        holdings = holdings.append_column(name, rows[name])
    return holdings.append_column("filing", filing_indexes)


def _find_unknown_filing_rows(
    reader: BulkTableReader, rows: pa.Table, row_offset: int
) -> Iterator[InvalidRow]:
    """Yield the first of each run of rows whose accession is in no other table."""
    is_unknown = pc.and_(rows["filing"].is_null(), rows["accession"].is_valid())
    row_indexes = pc.indices_nonzero(is_unknown)
    previous = None
    for row_index, accession in zip(
        row_indexes.to_pylist(), rows["accession"].take(row_indexes).to_pylist(), strict=True
    ):
        if (row_index - 1, accession) != previous:
            cause = f"ACCESSION_NUMBER {accession[:60]!r} is in no other table"
            yield reader.build_invalid_row(row_offset + row_index, accession, cause)
        previous = (row_index, accession)
