"""Read a market file as a company table or an index history, depending on its columns."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.closes import parse_index_closes
from hermes_pipelines.ingest.market.companies import parse_companies
from hermes_pipelines.ingest.market.table_detection import MarketTableKind, detect_table
from hermes_pipelines.schemas import SAMPLE_DATA_LABEL
from hermes_pipelines.stores.lake.manifest import LoadOptions


@dataclass(frozen=True)
class MarketFile:
    table: MarketTableKind
    rows: pa.Table
    notes: tuple[str, ...]
    """Warnings for the user, such as unrecognized countries."""
    is_sample: bool


def read_market_file(path: Path, options: LoadOptions) -> MarketFile:
    try:
        table = detect_table(path, options)
        if table.kind == "companies":
            rows = parse_companies(table, options)
        else:
            rows = parse_index_closes(table, path.name, options)
    except InvalidDataError as error:
        raise InvalidDataError(f"{path.name}: {error}.") from None
    return MarketFile(table.kind, rows, tuple(table.notes), SAMPLE_DATA_LABEL in table.titles)
