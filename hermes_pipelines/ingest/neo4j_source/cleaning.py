"""Clean one month's rows with the same parsers as files, and write new lake files."""

from collections import defaultdict
from datetime import date
from pathlib import Path

import pyarrow as pa

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.chunks import compute_filing_key
from hermes_pipelines.ingest.neo4j_source.reader import SpooledMonth
from hermes_pipelines.ingest.nport import parsers
from hermes_pipelines.ingest.nport.cleaning import clean_filings, clean_holdings
from hermes_pipelines.schemas import FILINGS, Row
from hermes_pipelines.stores.lake.segments import SegmentWriter


def write_month(month: SpooledMonth, source_id: str, lake_root: Path) -> tuple[pa.Table, list[str]]:
    """Write the holdings. Return the filings to commit and a message per excluded filing."""
    filings, errors_by_key = _parse_filings(month, source_id)
    keys = pa.array([filing["filing_key"] for filing in filings], pa.int64())
    with SegmentWriter(lake_root) as writer:
        for raw_table in month.read_positions():
            keyed_table = raw_table.set_column(0, "filing_key", keys.take(raw_table["filing_key"]))
            period = pa.repeat(month.last_day, len(raw_table))
            holdings, field_errors = clean_holdings(
                keyed_table.append_column("period_end_date", period)
            )
            for row_index, column, problem in field_errors:
                errors_by_key.setdefault(
                    keyed_table["filing_key"][row_index].as_py(), f"{column} {problem}"
                )
            writer.add_holdings(holdings)
        filings_by_key = {
            filing["filing_key"]: filing for filing in _select_latest_in_month(filings)
        }
        valid_filings = [
            filing | {"period_end_date": month.last_day}
            for key, filing in filings_by_key.items()
            if key not in errors_by_key
        ]
        table = writer.finish_segments(
            [pa.Table.from_pylist(valid_filings, FILINGS.to_arrow_schema())]
        )
    return table, sorted(
        f"Neo4j, {month.last_day:%Y-%m}, fund {filing['fund_id'] or 'unknown'}: "
        f"{errors_by_key[key]}"
        for key, filing in filings_by_key.items()
        if key in errors_by_key
    )


def _parse_filings(month: SpooledMonth, source_id: str) -> tuple[list[Row], dict[int, str]]:
    """Return a row per `month.filings` entry with its reported date, and errors by key.

    Several rows may share a `filing_key`.
    """
    text_schema = pa.schema((name, pa.string()) for name in month.filings[0])
    cleaned, field_errors = clean_filings(pa.Table.from_pylist(month.filings, text_schema))
    filings, errors_by_key = cleaned.to_pylist(), {}
    first_filing_by_key: dict[int, Row] = {}
    for filing, raw_filing in zip(filings, month.filings, strict=True):
        if filing["period_end_date"] != month.last_day:
            raise InvalidDataError(
                f"for {month.last_day:%Y-%m}, it returned a row whose period_end_date is "
                f"{raw_filing['period_end_date']!r}. Restrict that date to between $first_day "
                "and $last_day."
            )
        filing["period_end_date"] = parsers.parse_date_value(
            str(raw_filing["period_end_date"]).strip().upper()
        )
        identity_columns = ("fund_id", "period_end_date", "accession", "filed_on", "is_amendment")
        key = compute_filing_key(source_id, str([filing[name] for name in identity_columns]))
        filing |= {"filing_key": key, "source_id": source_id, "origin": "neo4j"}
        first_filing = first_filing_by_key.setdefault(key, filing)
        if conflicting_columns := [name for name in filing if filing[name] != first_filing[name]]:
            errors_by_key[key] = f"its rows disagree about {conflicting_columns[0]}"
    for row_index, column, problem in field_errors:
        errors_by_key[filings[row_index]["filing_key"]] = f"{column} {problem}"
    return filings, errors_by_key


def _select_latest_in_month(filings: list[Row]) -> list[Row]:
    """Return each fund's filings for its latest reported day in the month."""
    latest_dates: dict[str, date] = defaultdict(lambda: date.min)
    for filing in filings:
        latest_dates[filing["fund_id"]] = max(
            latest_dates[filing["fund_id"]], filing["period_end_date"]
        )
    return [
        filing for filing in filings if filing["period_end_date"] == latest_dates[filing["fund_id"]]
    ]
