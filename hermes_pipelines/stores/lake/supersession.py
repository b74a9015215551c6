"""Describe which loaded filings are parts, copies or superseded versions of others."""

from collections import Counter, defaultdict

from hermes_pipelines.schemas import Row
from hermes_pipelines.stores.lake import segments
from hermes_pipelines.stores.lake.manifest import LakeSnapshot
from hermes_pipelines.stores.lake.periods import describe_report

_COLUMNS = [
    *("filing_key", "source_id", "accession", "is_amendment", "fund_id", "fund_name"),
    *("period_end_date", "report_key", "superseded_by", "is_duplicate"),
]


def describe_filing_relations(lake: LakeSnapshot) -> dict[str, list[str]]:
    """Return, by source id, one line for each filing that is not a whole effective report."""

    def describe_filing(filing: Row) -> str:
        form = "NPORT-P/A" if filing["is_amendment"] else "NPORT-P"
        return f"{form} {filing['accession']}" if filing["accession"] else form

    lines = defaultdict(list)
    for day in lake.periods:
        rows = segments.read_filings(lake, [day], _COLUMNS).to_pylist()
        filings = {row["filing_key"]: row for row in rows}
        part_counts = Counter(row["report_key"] for row in rows if row["report_key"] is not None)
        for filing in sorted(rows, key=lambda row: (row["fund_id"], row["accession"] or "")):
            if successor := filings.get(filing["superseded_by"]):
                label = "duplicate" if filing["is_duplicate"] else "superseded"
                verb = "is read from" if filing["is_duplicate"] else "is superseded by"
                source = lake.manifest.sources[successor["source_id"]]
                relation = f"{verb} {describe_filing(successor)} in {source.label}"
            elif (part_count := part_counts[filing["report_key"]]) > 1:
                label, relation = "part", f"is one of {part_count} parts, whose positions add up"
            else:
                continue
            lines[filing["source_id"]].append(
                f"{label}: {describe_report(filing)}: {describe_filing(filing)} {relation}"
            )
    return lines
