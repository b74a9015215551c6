"""Choose the columns to read from each table of a data set, and record the absent ones."""

from hermes_pipelines.ingest.nport.bulk import fields
from hermes_pipelines.ingest.nport.bulk.files import TableFile
from hermes_pipelines.ingest.nport.bulk.table_reader import BulkTableReader, read_column_names
from hermes_pipelines.ingest.nport.detection import REQUIRED_TABLES

_KEY_COLUMNS = {"accession", "holding_id", "rank"}


class TableSelection:
    """Holds a reader per table. Raises InvalidDataError if a required column is absent."""

    def __init__(self, files: dict[str, TableFile]) -> None:
        self._files = files
        self._absent_inputs: list[str] = []
        self.filing_readers = self._create_readers(
            fields.FILING_TABLES | fields.OPTIONAL_FILING_TABLES | fields.GROUP_TABLES
        )
        (self.holdings_reader,) = self._create_readers(
            {fields.HOLDING_TABLE: fields.HOLDING_COLUMNS}
        ).values()
        self.detail_readers = list(
            self._create_readers(fields.OPTIONAL_DETAIL_TABLES | fields.DETAIL_TABLES).values()
        )

    def format_notes(self) -> list[str]:
        if not self._absent_inputs:
            return []
        return [f"values are null where the data set lacks: {'; '.join(self._absent_inputs)}"]

    def list_ignored_values(self) -> list[str]:
        readers = [*self.filing_readers.values(), self.holdings_reader, *self.detail_readers]
        return [cause for reader in readers for cause in reader.ignored_values]

    def _create_readers(self, tables: dict[str, dict[str, str]]) -> dict[str, BulkTableReader]:
        selected = {name: self._select_columns(name, columns) for name, columns in tables.items()}
        return {
            name: BulkTableReader(
                self._files[name],
                columns,
                fields.OPTIONAL_COLUMNS.get(name, {}) if name in REQUIRED_TABLES else columns,
            )
            for name, columns in selected.items()
            if columns
        }

    def _select_columns(self, table: str, columns: dict[str, str]) -> dict[str, str]:
        """Return the columns to read, or none if an optional table is absent or has no key."""
        if table not in self._files:
            self._absent_inputs.append(f"{table}.tsv")
            return {}
        is_required = table in REQUIRED_TABLES
        optional = fields.OPTIONAL_COLUMNS.get(table, {}) if is_required else columns
        header = read_column_names(self._files[table])
        present = {name: column for name, column in optional.items() if name in header}
        absent = {name: column for name, column in optional.items() if name not in header}
        if absent:
            self._absent_inputs.append(f"{', '.join(absent)} in {table}.tsv")
        if is_required:
            return columns | present
        has_values = bool(set(present.values()) - _KEY_COLUMNS)
        return present if has_values and _KEY_COLUMNS.isdisjoint(absent.values()) else {}
