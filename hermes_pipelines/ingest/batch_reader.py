"""Read raw files into new lake files, which take effect only when the loader commits them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest import READER_VERSION
from hermes_pipelines.ingest.chunks import FilingChunk
from hermes_pipelines.ingest.discovery import FileFormat, detect_format, get_source_size
from hermes_pipelines.ingest.reports import ProgressCallback
from hermes_pipelines.schemas import SAMPLE_DATA_LABEL
from hermes_pipelines.stores.lake.manifest import LakeSource
from hermes_pipelines.stores.lake.segments import SegmentWriter, write_table
from hermes_pipelines.stores.raw_files import RawFile

_MIN_PARALLEL_BYTES = 100 * 2**20
_MAX_GROUP_BYTES = 256 * 2**20
_MAX_EXCLUSION_MESSAGES = 200
_SAMPLE_DATA_ERROR = "it is generated sample data, which loads only into the demo data directory"


@dataclass
class LoadBatch:
    """Raw files that were read together and are committed to the lake together."""

    accepted: list[tuple[RawFile, LakeSource]] = field(default_factory=list)
    rejected: list[tuple[RawFile, str]] = field(default_factory=list)
    filings: pa.Table | None = None


def read_raw_files(
    raw_files: Sequence[RawFile], lake_root: Path, allow_sample: bool, progress: ProgressCallback
) -> Iterator[LoadBatch]:
    by_format: dict[FileFormat, list[RawFile]] = {
        "xml": [],
        "bulk": [],
        "market": [],
        "tickers": [],
    }
    for raw_file in raw_files:
        by_format[detect_format(raw_file.path)].append(raw_file)
    yield from _read_filings(by_format.pop("xml"), lake_root, allow_sample, progress)
    for file_format, format_files in by_format.items():
        for raw_file in format_files:
            try:
                if file_format == "market":
                    yield _read_market_file(raw_file, lake_root, allow_sample)
                elif file_format == "tickers":
                    yield _read_ticker_file(raw_file, lake_root, allow_sample)
                else:
                    yield _read_data_set(raw_file, lake_root, allow_sample, progress)
            except InvalidDataError as error:
                yield LoadBatch(rejected=[(raw_file, str(error))])


def _read_filings(
    raw_files: list[RawFile], lake_root: Path, allow_sample: bool, progress: ProgressCallback
) -> Iterator[LoadBatch]:
    read_group = partial(_read_filing_group, lake_root=lake_root, allow_sample=allow_sample)
    size_bytes = sum(get_source_size(raw_file.path) for raw_file in raw_files)
    if size_bytes < _MIN_PARALLEL_BYTES or len(raw_files) == 1:
        batches = map(read_group, [raw_files] if raw_files else [])
    else:
        import joblib

        groups = _group_by_size(
            raw_files, min(_MAX_GROUP_BYTES, size_bytes // (4 * joblib.cpu_count()))
        )
        parallel = joblib.Parallel(n_jobs=-1, return_as="generator")
        batches = parallel(map(joblib.delayed(read_group), groups))
    processed_count = 0
    for batch in batches:
        processed_count += len(batch.accepted) + len(batch.rejected)
        progress("Reading filings", processed_count / len(raw_files))
        yield batch


def _group_by_size(raw_files: list[RawFile], target_bytes: int) -> Iterator[list[RawFile]]:
    group, size_bytes = [], 0
    for raw_file in raw_files:
        group.append(raw_file)
        size_bytes += get_source_size(raw_file.path)
        if size_bytes >= target_bytes or raw_file is raw_files[-1]:
            yield group
            group, size_bytes = [], 0


def _read_filing_group(raw_files: list[RawFile], lake_root: Path, allow_sample: bool) -> LoadBatch:
    from hermes_pipelines.ingest.nport.xml import read_xml_filing

    rejected, filings = [], []
    accepted_notes: list[tuple[RawFile, Sequence[str]]] = []
    with SegmentWriter(lake_root) as writer:
        for raw_file in raw_files:
            try:
                # Read the entire file first, so that a rejected file writes no rows.
                chunks = list(read_xml_filing(raw_file.path, raw_file.id))
                filings += _write_chunks(_reject_sample_data(chunks, allow_sample), writer)
                accepted_notes.append((raw_file, chunks[-1].notes))
            except InvalidDataError as error:
                rejected.append((raw_file, str(error)))
        table = writer.finish_segments(filings)
    return LoadBatch(_build_sources(accepted_notes, table), rejected, table)


def _read_data_set(
    raw_file: RawFile, lake_root: Path, allow_sample: bool, progress: ProgressCallback
) -> LoadBatch:
    from hermes_pipelines.ingest.nport.bulk import read_bulk_data_set

    exclusions: list[str] = []
    notes: list[str] = []

    def read_chunks() -> Iterator[FilingChunk]:
        for chunk in read_bulk_data_set(raw_file.path, raw_file.id):
            progress(f"Reading {raw_file.path.name}", chunk.fraction_read)
            exclusions.extend(chunk.exclusions)
            notes.extend(chunk.notes)
            yield from _reject_sample_data([chunk], allow_sample)

    with SegmentWriter(lake_root) as writer:
        table = writer.finish_segments(_write_chunks(read_chunks(), writer))
        if not table:
            raise InvalidDataError(exclusions[0] if exclusions else "it contains no filings")
    if (omitted_count := len(exclusions) - _MAX_EXCLUSION_MESSAGES) > 0:
        exclusions[-omitted_count:] = [
            f"{raw_file.path.name}: {omitted_count:,} more filings were excluded"
        ]
    return LoadBatch(_build_sources([(raw_file, notes)], table, exclusions), filings=table)


def _read_market_file(raw_file: RawFile, lake_root: Path, allow_sample: bool) -> LoadBatch:
    from hermes_pipelines.ingest.market.reader import read_market_file

    market_file = read_market_file(raw_file.path, raw_file.options)
    if market_file.is_sample and not allow_sample:
        raise InvalidDataError(_SAMPLE_DATA_ERROR)
    rows = market_file.rows.append_column(
        "source_id", pa.repeat(raw_file.id, len(market_file.rows))
    )
    file = write_table(lake_root, "market", rows)
    source = _build_source(
        raw_file, table=market_file.table, row_count=len(rows), file=file, notes=market_file.notes
    )
    return LoadBatch([(raw_file, source)])


def _read_ticker_file(raw_file: RawFile, lake_root: Path, allow_sample: bool) -> LoadBatch:
    from hermes_pipelines.ingest.fund_tickers import read_fund_tickers

    if not allow_sample and SAMPLE_DATA_LABEL.encode() in raw_file.path.read_bytes():
        raise InvalidDataError(_SAMPLE_DATA_ERROR)
    rows = read_fund_tickers(raw_file.path)
    file = write_table(lake_root, "market", rows)
    source = _build_source(raw_file, table="fund_tickers", row_count=len(rows), file=file)
    return LoadBatch([(raw_file, source)])


def _reject_sample_data(chunks: list[FilingChunk], allow_sample: bool) -> list[FilingChunk]:
    for chunk in () if allow_sample else chunks:
        if (
            chunk.filings
            and pc.any(pc.starts_with(chunk.filings["registrant"], SAMPLE_DATA_LABEL)).as_py()
        ):
            raise InvalidDataError(_SAMPLE_DATA_ERROR)
    return chunks


def _write_chunks(chunks: Iterable[FilingChunk], writer: SegmentWriter) -> list[pa.Table]:
    """Write the holdings of `chunks` and return their filings tables."""
    filings = []
    for chunk in chunks:
        if chunk.holdings:
            writer.add_holdings(chunk.holdings)
        if chunk.filings:
            filings.append(chunk.filings)
    return filings


def _build_sources(
    notes_by_file: Sequence[tuple[RawFile, Sequence[str]]],
    filings: pa.Table,
    exclusions: Sequence[str] = (),
) -> list[tuple[RawFile, LakeSource]]:
    aggregations = [([], "count_all"), ("positions", "sum"), ("period_end_date", "distinct")]
    totals = filings.group_by("source_id").aggregate(aggregations).to_pylist()
    raw_files_by_id = {raw_file.id: raw_file for raw_file, _ in notes_by_file}
    notes_by_id = {raw_file.id: tuple(notes) for raw_file, notes in notes_by_file}
    return [
        (
            raw_file := raw_files_by_id[total["source_id"]],
            _build_source(
                raw_file,
                table="holdings",
                row_count=total["positions_sum"],
                filing_count=total["count_all"],
                periods=tuple(sorted(total["period_end_date_distinct"])),
                exclusions=tuple(exclusions),
                notes=notes_by_id[raw_file.id],
            ),
        )
        for total in totals
    ]


def _build_source(raw_file: RawFile, **source_fields: Any) -> LakeSource:
    return LakeSource(
        id=raw_file.id,
        name=raw_file.path.name,
        loaded_from=raw_file.loaded_from,
        options=raw_file.options,
        loaded_at=datetime.now(UTC),
        reader_version=READER_VERSION,
        **source_fields,
    )
