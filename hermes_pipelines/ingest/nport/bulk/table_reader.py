"""Read one table of the data set as batches of cleaned rows, reporting the invalid rows."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.bulk import files
from hermes_pipelines.ingest.nport.bulk.malformed_lines import (
    InvalidRow,
    TableLayout,
    blank_malformed_lines,
)
from hermes_pipelines.ingest.nport.delimited import parse_lines
from hermes_pipelines.ingest.nport.detection import detect_unicode_encoding
from hermes_pipelines.ingest.nport.field_parsing import (
    MAX_FIELD_ERRORS,
    build_field_errors,
    clean_columns,
)

T = TypeVar("T")
R = TypeVar("R")

ACCESSION_PATTERN = re.compile(r"\d{10}-\d\d-\d{6}", re.ASCII)

_KEY_PATTERNS = {"ACCESSION_NUMBER": ACCESSION_PATTERN, "HOLDING_ID": re.compile(r"[0-9]{1,18}")}
_REQUIRED_COLUMNS = ("accession", "holding_id", "rank")
_THREAD_COUNT = min(pa.cpu_count(), 4)


class RowBatch(NamedTuple):
    rows: pa.Table
    """One row per line. Empty and malformed lines give all-null rows."""
    invalid_rows: list[InvalidRow]
    size_bytes: int


class BulkTableReader:
    """Validates the header on construction, so that a missing column fails before any slow work."""

    def __init__(
        self, file: files.TableFile, columns: dict[str, str], optional_columns: Collection[str] = ()
    ) -> None:
        """Read `columns`, which maps the SEC's names, as in `optional_columns`, to the lake's."""
        self.file, self._columns = file, columns
        self.is_optional = set(columns) == set(optional_columns)
        self.ignored_values: list[str] = []
        """The cause for each invalid optional value, or invalid row of an optional table."""
        self._sec_column_names = {lake_name: sec_name for sec_name, lake_name in columns.items()}
        self._header_line = _read_header_line(file)
        header = _parse_header(file.name, self._header_line)
        for name in columns:
            if (count := header.count(name)) != 1:
                raise InvalidDataError(
                    f"{file.name} {'repeats' if count else 'lacks'} the column {name}"
                )
        key = next(iter(columns))
        self._layout = TableLayout(
            header, columns, optional_columns, header.index(key), _KEY_PATTERNS[key]
        )

    def read_batches(
        self, transform: Callable[[pa.Table], pa.Table] = lambda rows: rows
    ) -> Iterator[RowBatch]:
        """Yield batches in file order, with invalid rows indexed from the start of the table.

        `transform` is applied to each batch's rows in a worker thread.
        """

        def process_block(block: bytes) -> RowBatch:
            rows, invalid_rows = self._parse_block(block)
            return RowBatch(transform(rows), invalid_rows, len(block))

        row_offset = error_count = 0
        for batch in _map_in_threads(process_block, self._read_body_blocks()):
            located_rows = []
            for row_index, key, cause, is_optional in dict.fromkeys(batch.invalid_rows):
                located_row = self.build_invalid_row(row_offset + row_index, key, cause)
                if not (is_optional or self.is_optional):
                    located_rows.append(located_row)
                elif len(self.ignored_values) < MAX_FIELD_ERRORS:
                    self.ignored_values.append(located_row.cause)
            row_offset, error_count = row_offset + len(batch.rows), error_count + len(located_rows)
            if error_count >= MAX_FIELD_ERRORS:
                raise InvalidDataError(
                    f"too many of its rows cannot be read, such as {located_rows[0].cause}"
                )
            yield batch._replace(invalid_rows=located_rows)

    def has_column(self, column: str) -> bool:
        return column in self._sec_column_names

    def build_invalid_row(self, row_index: int, raw_key: str | None, cause: str) -> InvalidRow:
        location = f"{self.file.name} line {row_index + 2}"
        return InvalidRow(row_index, self._layout.parse_key(raw_key), f"{location}: {cause}")

    def _read_body_blocks(self) -> Iterator[bytes]:
        blocks = self.file.read_blocks(files.BLOCK_BYTES)
        yield next(blocks)[len(self._header_line) :] or b"\n"
        yield from blocks

    def _parse_block(self, block: bytes) -> tuple[pa.Table, list[InvalidRow]]:
        invalid_rows: list[InvalidRow] = []
        try:
            raw_table = parse_lines(block, "\t", self._layout.header, self._columns)
        except pa.ArrowInvalid:
            block, invalid_rows = blank_malformed_lines(block, self._layout)
            raw_table = parse_lines(block, "\t", self._layout.header, self._columns)
        rows, errors = clean_columns(raw_table)
        for name in _REQUIRED_COLUMNS:
            if self.has_column(name) and rows[name].null_count:
                is_missing = pc.and_(rows[name].is_null(), _has_any_value(rows))
                errors += build_field_errors(is_missing, name, "is missing")
        for row_index, column, problem in errors:
            name, key = self._sec_column_names[column], raw_table[0][row_index].as_py()
            is_optional = name in self._layout.optional_columns
            invalid_rows.append(InvalidRow(row_index, key, f"{name} {problem}", is_optional))
        return rows, sorted(invalid_rows, key=lambda invalid_row: invalid_row.row_index)


def read_column_names(file: files.TableFile) -> list[str]:
    return _parse_header(file.name, _read_header_line(file))


def _read_header_line(file: files.TableFile) -> bytes:
    return b"".join(next(file.read_blocks(4096), b"").splitlines(keepends=True)[:1])


def _parse_header(file_name: str, line: bytes) -> list[str]:
    names = line.decode("utf-8-sig", "replace").split("\t")
    if not detect_unicode_encoding(line).startswith("utf-8"):
        problem = "is not UTF-8"
    elif len(names) == 1:
        problem = "does not start with a line of tab-separated column names"
    elif names[0].startswith('"'):
        problem = "has quoted fields"
    else:
        return [name.strip().upper() for name in names]
    raise InvalidDataError(f"{file_name} {problem}. Load the SEC's files unmodified")


def _has_any_value(rows: pa.Table) -> pa.Array:
    return pc.coalesce(*(pc.true_unless_null(column) for column in rows.columns)).is_valid()


def _map_in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map like `Executor.map`, but consume `items` lazily to bound memory use."""
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        futures: deque[Future[R]] = deque()
        for item in items:
            futures.append(pool.submit(function, item))
            if len(futures) > _THREAD_COUNT:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
