"""Query the user's graph month by month, and spool the rows to disk as text."""

import calendar
import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import msgspec
import pyarrow as pa
from neo4j import Session
from neo4j.time import Date, DateTime

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.schemas import FILINGS, HOLDINGS

_FILING_COLUMNS = [
    column.name
    for column in FILINGS
    if column.kind not in ("texts", "records")
    and column.name not in ("filing_key", "source_id", "origin")
]
_POSITION_COLUMNS = [name for name in HOLDINGS.column_names if name not in FILINGS.column_names]
_REQUIRED_COLUMNS = ("fund_id", "period_end_date", "value_usd", "asset_type")
_BATCH_ROWS = 20_000
_FIRST_YEAR = 2000


@dataclass(frozen=True)
class SpooledMonth:
    last_day: date
    digest: str
    """A hash of the rows that is independent of their order."""
    filings: list[dict[str, str | None]]
    """Each distinct combination of values of the filing columns."""
    spool_path: Path

    def read_positions(self) -> Iterator[pa.Table]:
        """Yield the positions as string columns. `filing_key` is an index into `filings`."""
        with pa.ipc.open_stream(pa.OSFile(str(self.spool_path))) as batches:
            yield from (pa.table(batch) for batch in batches)


def find_candidate_months(session: Session, query: str, current_year: int) -> Iterator[date]:
    """Yield the month ends of each year that has a row. Use a `session` with fetch_size=1."""
    for year in range(_FIRST_YEAR, current_year + 2):
        with session.begin_transaction() as transaction:
            records = transaction.run(
                query, first_day=date(year, 1, 1), last_day=date(year, 12, 31)
            )
            has_rows = records.peek() is not None
            transaction.rollback()
        if has_rows:
            yield from (
                date(year, month_number, calendar.monthrange(year, month_number)[1])
                for month_number in range(1, 13)
            )


def read_month(
    session: Session, query: str, last_day: date, spool_directory: Path
) -> SpooledMonth | None:
    with session.begin_transaction() as transaction:
        records = transaction.run(query, first_day=last_day.replace(day=1), last_day=last_day)
        month = None
        if records.peek() is not None:
            names = _validate_column_names(list(records.keys()))
            month = _spool_records(
                names, iter(records), last_day, spool_directory / f"{last_day}.arrow"
            )
        transaction.rollback()
    return month


def _spool_records(
    names: list[str], records: Iterator[tuple[object, ...]], last_day: date, path: Path
) -> SpooledMonth:
    filing_columns = [name for name in _FILING_COLUMNS if name in names]
    position_columns = [name for name in _POSITION_COLUMNS if name in names]
    schema = pa.schema(
        [("filing_key", pa.int64()), *((name, pa.string()) for name in position_columns)]
    )
    filing_indexes: dict[tuple[str | None, ...], int] = {}
    hash_sum = _hash_row(filing_columns + position_columns)
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_stream(str(path), schema, options=options) as spool_writer:
        while batch := [tuple(record) for record in islice(records, _BATCH_ROWS)]:
            text_columns = {
                name: [format_value(name, value) for value in values]
                for name, values in zip(names, zip(*batch, strict=True), strict=True)
            }
            filings = list(zip(*map(text_columns.__getitem__, filing_columns), strict=True))
            positions = list(zip(*map(text_columns.__getitem__, position_columns), strict=True))
            hash_sum += sum(map(_hash_row, zip(filings, positions, strict=True)))
            keys = [filing_indexes.setdefault(filing, len(filing_indexes)) for filing in filings]
            table = pa.table(
                [keys, *map(text_columns.__getitem__, position_columns)], schema=schema
            )
            # A row with no position values represents a filing without positions.
            spool_writer.write_table(table.filter([any(position) for position in positions]))
    filing_rows = [dict(zip(filing_columns, filing, strict=True)) for filing in filing_indexes]
    return SpooledMonth(last_day, f"{hash_sum % 2**128:032x}", filing_rows, path)


def _hash_row(row: object) -> int:
    return int.from_bytes(hashlib.blake2b(msgspec.json.encode(row), digest_size=16).digest())


def _validate_column_names(returned_names: list[str]) -> list[str]:
    """Return the names in lower case. Reject unknown ones, which may be misspelled amounts."""
    names, known_names = (
        [name.lower() for name in returned_names],
        _FILING_COLUMNS + _POSITION_COLUMNS,
    )
    for returned_name, name in zip(returned_names, names, strict=True):
        if name not in known_names:
            suggestions = get_close_matches(name.rpartition(".")[2], known_names, n=1)
            advice = (
                f"Write `AS {suggestions[0]}`"
                if suggestions
                else "See docs/neo4j-source.md for the columns"
            )
            raise InvalidDataError(
                f"it returns the unknown column `{returned_name}`. {advice}, or remove it."
            )
        if names.count(name) > 1:
            raise InvalidDataError(f"it returns `{name}` twice. Remove one.")
    if missing_names := [name for name in _REQUIRED_COLUMNS if name not in names]:
        raise InvalidDataError(f"it must also return {', '.join(missing_names)}.")
    return names


def format_value(column: str, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        # Graphs loaded from pandas have NaN for missing values, and 36405.0 for 36405.
        return None if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, int):
        return str(value)
    if isinstance(value, Date | DateTime):
        return value.iso_format()
    raise InvalidDataError(
        f"its column `{column}` contains a {type(value).__name__}. Return a string, number, date "
        "or boolean."
    )
