"""Read the filings of a data set, and track which are excluded and why."""

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.chunks import compute_filing_key
from hermes_pipelines.ingest.nport.bulk import fields
from hermes_pipelines.ingest.nport.bulk.table_reader import ACCESSION_PATTERN, BulkTableReader
from hermes_pipelines.ingest.nport.cleaning import clean_filings
from hermes_pipelines.ingest.nport.field_parsing import LATE_FILING_NOTICES
from hermes_pipelines.ingest.nport.groups import ENTRY_FIELDS

_COLUMN_LABELS = {"period_end_date": "REPORT_DATE", "fund_id": "the fund"}


class BulkFilings:
    def __init__(self, readers: dict[str, BulkTableReader], source_id: str) -> None:
        """Read the tables of `readers`, by table name, whose key is an accession number."""
        self._exclusion_causes: dict[str, str] = {}
        self._orphan_row_errors: list[str] = []
        tables = {name: self._read_table(reader) for name, reader in readers.items()}
        accessions = pc.unique(
            pa.concat_tables(tables[name].select([0]) for name in fields.FILING_TABLES)[0]
        )
        if not len(accessions):
            cause = next(
                iter([*self._exclusion_causes.values(), *self._orphan_row_errors]),
                "its tables have no rows",
            )
            raise InvalidDataError(f"it contains no filings: {cause}")
        self.accessions: list[str] = accessions.to_pylist()
        columns = {
            "filing_key": pa.array(
                [compute_filing_key(source_id, name) for name in self.accessions]
            ),
            "source_id": pa.repeat(source_id, len(accessions)),
            "origin": pa.repeat("bulk", len(accessions)),
        }
        for name in [name for name in tables if name not in fields.GROUP_TABLES]:
            row_indexes = pc.index_in(accessions, tables[name]["accession"])
            if name in fields.FILING_TABLES:
                for accession in accessions.filter(row_indexes.is_null()).to_pylist():
                    self.exclude_filing(accession, f"it has no row in {readers[name].file.name}")
            tables[name] = tables[name].take(row_indexes)
            columns |= zip(tables[name].column_names, tables[name].columns, strict=True)
        forms = columns.pop("submission_type")
        is_notice = pc.is_in(forms, pa.array(LATE_FILING_NOTICES))
        self._notices: dict[str, None] = dict.fromkeys(accessions.filter(is_notice).to_pylist())
        columns |= {"accession": accessions, "form": pc.if_else(is_notice, pa.NA, forms)}
        groups = (
            (group, entries.to_pylist())
            for group, (name, slot_count) in fields.GROUP_SOURCES.items()
            if name in tables
            and (entries := _unpivot_entries(group, tables[name], slot_count, accessions))
            is not None
        )
        self.table, errors = clean_filings(pa.table(columns), groups)
        for row_index, column, problem in errors:
            self.exclude_filing(self.accessions[row_index], f"{_COLUMN_LABELS[column]} {problem}")

    def exclude_filing(self, accession: str, cause: str) -> None:
        self._exclusion_causes.setdefault(accession, cause)

    def get_valid_filings(self) -> pa.Table:
        omitted = self._exclusion_causes.keys() | self._notices.keys()
        return self.table.filter([name not in omitted for name in self.accessions])

    def format_exclusions(self) -> list[str]:
        return [
            *(
                f"filing {name} is excluded: {cause}"
                for name, cause in self._exclusion_causes.items()
                if name not in self._notices
            ),
            *(
                f"a row of an unknown filing is skipped: {cause}"
                for cause in self._orphan_row_errors
            ),
        ]

    def format_notes(self) -> list[str]:
        if not self._notices:
            return []
        return [
            "notices of late filing (NT NPORT-P) are skipped, because they are not reports "
            f"({len(self._notices):,}, such as {next(iter(self._notices))})"
        ]

    def _read_table(self, reader: BulkTableReader) -> pa.Table:
        """Read one filing table. The caller excludes any filing whose row is dropped here."""
        batches = list(reader.read_batches())
        table = pa.concat_tables(batch.rows for batch in batches)
        invalid_rows = [invalid_row for batch in batches for invalid_row in batch.invalid_rows]
        first_rows: dict[tuple[str, int | None], int] = {}
        conflicting_keys = set()
        ranks = table["rank"].to_pylist() if reader.has_column("rank") else [None] * len(table)
        for row_index, row_key in enumerate(
            zip(table["accession"].to_pylist(), ranks, strict=True)
        ):
            if (accession := row_key[0]) is None:
                continue
            if not ACCESSION_PATTERN.fullmatch(accession):
                cause = f"{accession[:60]!r} is not a valid ACCESSION_NUMBER"
                invalid_rows.append(reader.build_invalid_row(row_index, accession, cause))
                continue
            first_index = first_rows.setdefault(row_key, row_index)
            if first_index != row_index and not table.slice(first_index, 1).equals(
                table.slice(row_index, 1)
            ):
                conflicting_keys.add(row_key)
                invalid_rows.append(
                    reader.build_invalid_row(
                        row_index, accession, "it conflicts with an earlier row"
                    )
                )
        if reader.is_optional:
            first_rows = {
                key: index for key, index in first_rows.items() if key not in conflicting_keys
            }
        for _, key, cause, _ in invalid_rows:
            if reader.is_optional:
                reader.ignored_values.append(cause)
            elif key:
                self.exclude_filing(key, cause)
            else:
                self._orphan_row_errors.append(cause)
        table = table.take(pa.array(list(first_rows.values()), pa.int64()))
        return table.sort_by("rank") if reader.has_column("rank") else table


def _unpivot_entries(
    group: str, table: pa.Table, slot_count: int, accessions: pa.Array
) -> pa.Table | None:
    """Return the entries of `group` in `table`, or None if it lacks one of the group's columns."""
    names = ENTRY_FIELDS[group]
    keys = {
        "filing": pc.index_in(table["accession"], accessions),
        "row_index": pa.array(range(len(table)), pa.int64()),
    }
    slot_tables = []
    for slot in range(slot_count):
        sources = [name if name in table.column_names else f"{name}.{slot}" for name in names]
        if not set(sources) <= set(table.column_names):
            return None
        values = dict(zip(names, table.select(sources).columns, strict=True))
        slot_tables.append(pa.table(keys | values | {"slot": pa.repeat(slot, len(table))}))
    entries = pa.concat_tables(slot_tables)
    return entries.filter(entries["filing"].is_valid()).sort_by("row_index")  # a stable sort
