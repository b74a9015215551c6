"""Resolve one period's filings into one report per fund, and write the period's files."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from hermes_pipelines.schemas import Row
from hermes_pipelines.stores.lake import segments
from hermes_pipelines.stores.lake.compaction import compact_segments
from hermes_pipelines.stores.lake.contents import StoredFilingContents
from hermes_pipelines.stores.lake.effective import FilingCandidate, select_report
from hermes_pipelines.stores.lake.layout import STORED_FILINGS
from hermes_pipelines.stores.lake.manifest import (
    FilingWarning,
    LakePeriod,
    LakeSource,
    compute_fingerprint,
)
from hermes_pipelines.stores.lake.stated_totals import describe_discrepancy

_INPUT_COLUMNS = [
    *(name for name in FilingCandidate._fields if name != "value_usd"),
    *("fund_id", "fund_name", "period_end_date", "is_final", "cash_usd"),
    *("long_value_usd", "weight_sum_pct", "totals"),
]


@dataclass(frozen=True)
class ResolvedPeriod:
    filings: pa.Table
    """The columns of `STORED_FILINGS`."""
    stale_segments: set[str]
    """The holdings files that contain rows of removed filings."""
    fingerprint: str
    ties: tuple[FilingWarning, ...]
    discrepancies: tuple[FilingWarning, ...]


def resolve_period(
    root: Path, filings: pa.Table, stale_segments: set[str], sources: Mapping[str, LakeSource]
) -> ResolvedPeriod:
    """Mark the effective `filings`, whose `fund_id` is already resolved. Writes nothing."""
    rows = {row["filing_key"]: row for row in filings.select(_INPUT_COLUMNS).to_pylist()}
    candidates_by_fund = defaultdict(list)
    for row in rows.values():
        row["value_usd"] = sum(total["value_usd"] for total in row.pop("totals"))
        candidate = FilingCandidate(*(row[name] for name in FilingCandidate._fields))
        candidates_by_fund[row["fund_id"]].append(candidate)

    contents = StoredFilingContents(root, filings)
    report_keys: dict[int, int] = {}
    superseded_by: dict[int, int] = {}
    duplicate_keys: set[int] = set()
    ties, discrepancies = [], []
    for fund_id in sorted(candidates_by_fund):
        selection = select_report(candidates_by_fund[fund_id], contents)
        report_keys |= dict.fromkeys(selection.part_keys, selection.part_keys[-1])
        superseded_by |= selection.superseded_by
        duplicate_keys |= selection.duplicate_keys
        ties += [_build_tie(rows[used], rows[other], sources) for used, other in selection.ties]
        parts = [rows[key] for key in selection.part_keys]
        if discrepancy := describe_discrepancy(parts):
            source_ids = tuple(dict.fromkeys(part["source_id"] for part in parts))
            discrepancies.append(
                FilingWarning(source_ids, f"{describe_report(parts[-1])}: {discrepancy}")
            )

    fingerprint = compute_fingerprint(
        sorted(
            (key, sources[rows[key]["source_id"]].reader_version, rows[key]["fund_id"], report_key)
            for key, report_key in report_keys.items()
        )
    )
    filings = segments.conform_table(
        filings,
        STORED_FILINGS,
        effective=[key in report_keys for key in rows],
        report_key=[report_keys.get(key) for key in rows],
        superseded_by=[superseded_by.get(key) for key in rows],
        is_duplicate=[key in duplicate_keys for key in rows],
    )
    return ResolvedPeriod(filings, stale_segments, fingerprint, tuple(ties), tuple(discrepancies))


def write_period(root: Path, day: date, period: ResolvedPeriod) -> LakePeriod:
    filings = compact_segments(root, day, period.filings, period.stale_segments)
    effective_filings = filings.filter(filings["effective"])
    effective_files = set(effective_filings["segment"].to_pylist())
    return LakePeriod(
        fingerprint=period.fingerprint,
        filings_file=segments.write_table(root, f"filings/{day}", filings),
        segments={file: file in effective_files for file in filings["segment"].to_pylist() if file},
        fund_count=len(effective_filings["fund_id"].unique()),
        position_count=sum(effective_filings["positions"].to_pylist()),
        ties=period.ties,
        discrepancies=period.discrepancies,
    )


def describe_report(filing: Row) -> str:
    return f"{filing['fund_name'] or 'Fund'} ({filing['fund_id']}), {filing['period_end_date']}"


def _build_tie(used: Row, other: Row, sources: Mapping[str, LakeSource]) -> FilingWarning:
    return FilingWarning(
        (used["source_id"], other["source_id"]),
        f"{describe_report(used)}: the filings in {sources[used['source_id']].label} and "
        f"{sources[other['source_id']].label} differ, and neither filing date nor accession "
        "number orders them.",
    )
