"""Read the SEC's company_tickers_mf.json, which lists the ticker of each share class."""

from pathlib import Path

import msgspec
import pyarrow as pa

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.detection import detect_unicode_encoding
from hermes_pipelines.ingest.nport.field_parsing import clean_columns
from hermes_pipelines.schemas import FUND_TICKERS

_COLUMNS_BY_FIELD = {
    "cik": "cik",
    "seriesId": "series_id",
    "classId": "class_id",
    "symbol": "ticker",
}


class _TickerDocument(msgspec.Struct):
    fields: list[str]
    data: list[list[str | int | None]]


def read_fund_tickers(path: Path) -> pa.Table:
    try:
        return parse_fund_tickers(path.read_bytes())
    except ValueError as error:
        raise InvalidDataError(
            f"{path.name}: it is not the SEC's company_tickers_mf.json, the only JSON file that "
            f"can be loaded: {error}."
        ) from None


def parse_fund_tickers(content: bytes) -> pa.Table:
    """Return the `FUND_TICKERS` rows that have a series id. Raise ValueError if malformed."""
    text = content.decode(detect_unicode_encoding(content))
    document = msgspec.json.decode(text, type=_TickerDocument)
    if missing_fields := [name for name in _COLUMNS_BY_FIELD if name not in document.fields]:
        raise ValueError(f"`fields` lacks {', '.join(missing_fields)}")
    for index, row in enumerate(document.data):
        if len(row) != len(document.fields):
            raise ValueError(
                f"`data[{index}]` has {len(row)} values for {len(document.fields)} fields"
            )
    columns = {}
    for field, column in _COLUMNS_BY_FIELD.items():
        index = document.fields.index(field)
        columns[column] = [str(row[index] or "") for row in document.data]
    table = clean_columns(pa.table(columns, schema=FUND_TICKERS.to_arrow_schema())).table
    table = table.filter(table["series_id"].is_valid())
    if not len(table):
        raise ValueError("no row has a valid seriesId")
    return table
