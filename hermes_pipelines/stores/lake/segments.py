"""Write holdings to new files, one per period, and compute their control totals."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from pathlib import Path
from types import TracebackType
from typing import Any, Self
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hermes_pipelines.schemas import FILINGS, HOLDINGS, Table
from hermes_pipelines.stores.files import fsync_path
from hermes_pipelines.stores.lake.layout import CONTROL_TOTALS, STORED_FILINGS
from hermes_pipelines.stores.lake.manifest import LakeSnapshot

ROWS_PER_GROUP = 120_000
_TOTALS_GROUP_COLUMNS = ["filing_key", "asset_type", "issuer_type"]
_STATED_SUM_COLUMNS = ["long_value_usd", "weight_sum_pct"]
_ZERO_IF_EMPTY = pc.ScalarAggregateOptions(min_count=0)
_TOTAL_TYPE = CONTROL_TOTALS.to_arrow_type().value_type
# Dictionary encoding only slows down columns whose values seldom repeat.
_DICTIONARY_COLUMNS = [
    column.name
    for column in HOLDINGS
    if column.kind not in ("number", "usd")
    and column.name not in ("issuer_name", "issuer_lei", "title", "cusip", "isin", "ticker")
]


def allocate_file_path(root: Path, directory: str) -> Path:
    (root / directory).mkdir(parents=True, exist_ok=True)
    return root / directory / f"{uuid4().hex}.parquet"


def open_holdings_writer(path: Path) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        path,
        HOLDINGS.to_arrow_schema(),
        compression="lz4",
        use_dictionary=_DICTIONARY_COLUMNS,
        write_statistics=["filing_key", "period_end_date"],
        write_page_checksum=True,
    )


def conform_table(rows: pa.Table, table: Table, **replacements: Any) -> pa.Table:
    """Return exactly the columns of `table`, from `replacements`, else `rows`, else as nulls."""
    schema = table.to_arrow_schema()
    columns = dict(zip(rows.column_names, rows.columns, strict=True)) | replacements
    return pa.table(
        {field.name: columns.get(field.name, pa.nulls(len(rows), field.type)) for field in schema},
        schema=schema,
    )


def conform_filings(rows: pa.Table) -> pa.Table:
    """Return filings from a reader, or from a file of any format, as `STORED_FILINGS`."""
    rows = conform_table(rows, STORED_FILINGS)
    filed_fund_ids = pc.coalesce(rows["filed_fund_id"], rows["fund_id"])
    return conform_table(rows, STORED_FILINGS, filed_fund_id=filed_fund_ids)


def read_filings(
    lake: LakeSnapshot, periods: Iterable[date], columns: list[str] | None = None
) -> pa.Table:
    """Return all filings of `periods`, effective or not."""
    tables = [STORED_FILINGS.to_arrow_schema().empty_table()]
    for path in lake.list_filings_files(list(periods)):
        with pq.ParquetFile(path) as file:
            tables.append(conform_filings(file.read(columns)))
    return pa.concat_tables(tables).select(columns or STORED_FILINGS.column_names)


def write_table(root: Path, directory: str, table: pa.Table) -> str:
    path = allocate_file_path(root, directory)
    pq.write_table(table, path, compression="zstd")
    fsync_path(path)
    fsync_path(path.parent)
    return str(path.relative_to(root))


class SegmentWriter:
    """Its files take effect only when the table from `finish_segments` is committed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths: dict[date, Path] = {}
        self._writers: dict[date, pq.ParquetWriter] = {}
        self._pending: dict[date, list[pa.Table]] = defaultdict(list)
        self._totals: list[pa.Table] = []
        self._stated_sums: list[pa.Table] = []
        self._executor = ThreadPoolExecutor(1)
        self._pending_write: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exception_type: type[BaseException] | None,
        _: BaseException | None,
        __: TracebackType | None,
    ) -> None:
        self._executor.shutdown()
        if exception_type:
            for path in self._paths.values():
                path.unlink(missing_ok=True)

    def add_holdings(self, holdings: pa.Table) -> None:
        """Write `holdings` in the background, so that the reader can parse the next chunk."""
        self._wait_for_write()
        self._pending_write = self._executor.submit(self._partition_by_period, holdings)

    def finish_segments(self, filings: list[pa.Table]) -> pa.Table:
        """Close the files and return `filings` with their holdings files and control totals."""
        self._wait_for_write()
        for period in list(self._pending):
            self._flush_period(period)
        for period, writer in self._writers.items():
            writer.close()
            fsync_path(self._paths[period])
            fsync_path(self._paths[period].parent)
        table = pa.concat_tables([FILINGS.to_arrow_schema().empty_table(), *filings]).sort_by(
            "filing_key"
        )
        files = {day: str(path.relative_to(self._root)) for day, path in self._paths.items()}
        segments = [files.get(day) for day in table["period_end_date"].to_pylist()]
        table = _append_stated_sums(table, self._stated_sums)
        return _append_control_totals(table, self._totals).append_column(
            "segment", pa.array(segments, pa.string())
        )

    def _wait_for_write(self) -> None:
        if self._pending_write:
            self._pending_write.result()

    def _partition_by_period(self, holdings: pa.Table) -> None:
        periods = pc.unique(holdings["period_end_date"])
        for period in periods:
            period_holdings = holdings
            if len(periods) > 1:
                period_holdings = holdings.filter(pc.equal(holdings["period_end_date"], period))
            self._pending[period.as_py()].append(period_holdings)
            if sum(map(len, self._pending[period.as_py()])) >= ROWS_PER_GROUP:
                self._flush_period(period.as_py())

    def _flush_period(self, period: date) -> None:
        table = pa.concat_tables(self._pending.pop(period))
        if period not in self._writers:
            self._paths[period] = allocate_file_path(self._root, f"holdings/{period}")
            self._writers[period] = open_holdings_writer(self._paths[period])
        self._writers[period].write_table(table)
        summands = {
            "filing_key": table["filing_key"],
            "long_value_usd": pc.max_element_wise(table["value_usd"], 0.0),
            "weight_sum_pct": table["filer_weight_pct"],
        }
        self._stated_sums.append(_sum_by_filing(pa.table(summands)))
        self._totals.append(
            table.select([*_TOTALS_GROUP_COLUMNS, "value_usd"])
            .group_by(_TOTALS_GROUP_COLUMNS, use_threads=False)
            .aggregate([([], "count_all"), ("value_usd", "sum", _ZERO_IF_EMPTY)])
            .rename_columns({"count_all": "positions", "value_usd_sum": "value_usd"})
        )


def _sum_by_filing(table: pa.Table) -> pa.Table:
    sums = table.group_by("filing_key", use_threads=False).aggregate(
        [(name, "sum") for name in _STATED_SUM_COLUMNS]
    )
    return sums.rename_columns({f"{name}_sum": name for name in _STATED_SUM_COLUMNS})


def _append_stated_sums(filings: pa.Table, parts: list[pa.Table]) -> pa.Table:
    """Append the sums that are compared with the filer's stated assets."""
    if not parts:
        return filings
    sums = _sum_by_filing(pa.concat_tables(parts))
    sums = sums.take(pc.index_in(filings["filing_key"], sums["filing_key"].combine_chunks()))
    for name in _STATED_SUM_COLUMNS:
        filings = filings.append_column(name, sums[name])
    return filings


def _append_control_totals(filings: pa.Table, parts: list[pa.Table]) -> pa.Table:
    """Append totals counted before Parquet and DuckDB see the rows, as a baseline for checks."""
    schema = pa.schema([("filing_key", pa.int64()), *_TOTAL_TYPE])
    totals = pa.concat_tables(
        [schema.empty_table(), *(part.select(schema.names) for part in parts)]
    )
    totals = totals.filter(pc.is_in(totals["filing_key"], filings["filing_key"].combine_chunks()))
    totals = totals.sort_by("filing_key")
    starts = np.searchsorted(totals["filing_key"].to_numpy(), filings["filing_key"].to_numpy())
    offsets = np.append(starts, len(totals))
    cumulative_counts = np.append(0, totals["positions"].to_numpy().cumsum())
    entries = pa.StructArray.from_arrays(
        [totals[field.name].combine_chunks() for field in _TOTAL_TYPE], fields=list(_TOTAL_TYPE)
    )
    return filings.append_column(
        "positions", pa.array(np.diff(cumulative_counts[offsets]))
    ).append_column("totals", pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), entries))
