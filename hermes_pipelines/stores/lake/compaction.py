"""Rewrite a period's holdings files, to merge small ones and to drop removed filings."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hermes_pipelines.schemas import HOLDINGS
from hermes_pipelines.stores.files import fsync_path
from hermes_pipelines.stores.lake import segments
from hermes_pipelines.stores.lake.layout import STORED_FILINGS

MAX_SMALL_SEGMENTS = 2
"""How many files of less than one row group a period may have before they are merged."""


def compact_segments(
    root: Path, day: date, filings: pa.Table, stale_segments: set[str]
) -> pa.Table:
    """Return `filings` with each `segment` replaced by the file that now holds its positions."""
    names = filings["segment"].to_pylist()
    row_counts: Counter[str] = Counter()
    for name, position_count in zip(names, filings["positions"].to_pylist(), strict=True):
        if name:
            row_counts[name] += position_count
    small_segments = {name for name, count in row_counts.items() if count < segments.ROWS_PER_GROUP}
    inputs = stale_segments & row_counts.keys()
    if len(small_segments) > MAX_SMALL_SEGMENTS:
        inputs |= small_segments
    if not inputs:
        return filings
    merged_name = _merge_segments(root, day, sorted(inputs), filings)
    new_names = [merged_name if name in inputs else name for name in names]
    return segments.conform_table(filings, STORED_FILINGS, segment=new_names)


def _merge_segments(root: Path, day: date, names: Iterable[str], filings: pa.Table) -> str:
    path = segments.allocate_file_path(root, f"holdings/{day}")
    pending: list[pa.Table] = []
    with segments.open_holdings_writer(path) as writer:
        for name in names:
            # By file, since a source that was read again has the same keys in an older file.
            keys = filings["filing_key"].filter(pc.equal(filings["segment"], name)).combine_chunks()
            with pq.ParquetFile(root / name, page_checksum_verification=True) as reader:
                for batch in reader.iter_batches():
                    rows = pa.table(batch.filter(pc.is_in(batch["filing_key"], keys)))
                    pending.append(segments.conform_table(rows, HOLDINGS))
                    if sum(map(len, pending)) >= segments.ROWS_PER_GROUP:
                        writer.write_table(pa.concat_tables(pending))
                        pending = []
        if pending:
            writer.write_table(pa.concat_tables(pending))
    fsync_path(path)
    fsync_path(path.parent)
    return str(path.relative_to(root))
