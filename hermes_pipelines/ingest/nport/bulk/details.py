"""Index the detail tables (identifiers, debt terms, contracts, loans) by holding id."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hermes_pipelines.ingest.nport.bulk.malformed_lines import build_unattributable_error
from hermes_pipelines.ingest.nport.bulk.table_reader import BulkTableReader
from hermes_pipelines.ingest.nport.field_parsing import OPTIONAL_FIELDS

IntArray = NDArray[np.int64]

_KEY_COLUMNS = ("holding_id", "rank")
_NOTIONAL_COLUMNS = ("notional_amount", "notional_currency")


class HoldingDetails:
    """At most one value per holding and column, so that a lookup never multiplies rows."""

    def __init__(self, readers: list[BulkTableReader]) -> None:
        self.errors: dict[int, str] = {}
        """The reason that a holding's details are invalid, by holding id."""
        self.ignored_values: list[str] = []
        """The cause for each holding whose optional details conflict, and so are null."""
        tables_by_columns: dict[tuple[str, ...], list[pa.Table]] = {}
        for reader in readers:
            for batch in reader.read_batches():
                for _, key, cause, _ in batch.invalid_rows:
                    if key is None:
                        raise build_unattributable_error(cause)
                    self.errors.setdefault(int(key), cause)
                for table in _split_column_groups(batch.rows):
                    tables_by_columns.setdefault(
                        tuple(_drop_key_columns(table).column_names), []
                    ).append(table)

        def build_lookup(names: tuple[str, ...]) -> _DetailLookup:
            return _DetailLookup(
                pa.concat_tables(tables_by_columns.pop(names), promote_options="default")
            )

        column_groups = list(tables_by_columns)
        with ThreadPoolExecutor(2) as pool:
            self._lookups = list(pool.map(build_lookup, column_groups))
        for names, lookup in zip(column_groups, self._lookups, strict=True):
            file_names = " or ".join(
                reader.file.name for reader in readers if all(map(reader.has_column, names))
            )
            for holding_id in lookup.conflicting_ids:
                cause = f"rows of HOLDING_ID {holding_id} disagree in {file_names}"
                if OPTIONAL_FIELDS.issuperset(names):
                    self.ignored_values.append(cause)
                else:
                    self.errors.setdefault(holding_id, cause)

    def look_up_columns(self, ids: IntArray) -> dict[str, pa.Array]:
        """Return each column's values for `ids`. Of several tables, the last with a value wins."""
        columns: dict[str, pa.Array] = {}
        for lookup in self._lookups:
            table = lookup.take_rows(ids)
            for name, values in zip(table.column_names, table.columns, strict=True):
                columns[name] = pc.coalesce(values, columns[name]) if name in columns else values
        return columns

    def has_values(self, column: str) -> bool:
        return any(lookup.has_values(column) for lookup in self._lookups)

    def get_unmatched_ids(self) -> IntArray:
        """Return the holding ids that have details but were never looked up."""
        return np.unique(np.concatenate([lookup.get_unmatched_ids() for lookup in self._lookups]))


def _split_column_groups(rows: pa.Table) -> list[pa.Table]:
    """Split `rows` into the groups of columns whose values a holding takes from one row."""
    names = _drop_key_columns(rows).column_names
    if "isin" in names:  # each identifier type has its own first row
        return [rows.select([*_KEY_COLUMNS, name]).drop_null() for name in names]
    ids = rows["holding_id"]
    rows = rows.filter(ids.is_valid()) if ids.null_count else rows
    # Notionals from all tables form one group, so that a holding with two of them is detected.
    other_names = [name for name in names if name not in _NOTIONAL_COLUMNS]
    if other_names and other_names != names:
        return [rows.drop_columns(other_names), rows.drop_columns(list(_NOTIONAL_COLUMNS))]
    return [rows]


def _drop_key_columns(table: pa.Table) -> pa.Table:
    return table.select([name for name in table.column_names if name not in _KEY_COLUMNS])


class _DetailLookup:
    """Each holding's lowest-ranked row. It is null if rows of equal rank differ."""

    def __init__(self, table: pa.Table) -> None:
        self._values = _drop_key_columns(table).combine_chunks()
        ids = table["holding_id"].to_numpy()
        rows = np.argsort(ids)
        ids = ids[rows]
        duplicates = ties = np.flatnonzero(ids[1:] == ids[:-1]) + 1
        if len(duplicates) and "rank" in table.column_names:
            ranks = table["rank"].fill_null(-1).to_numpy()
            duplicate_runs = np.union1d(duplicates - 1, duplicates)
            rows[duplicate_runs] = rows[duplicate_runs][
                np.lexsort((ranks[rows[duplicate_runs]], ids[duplicate_runs]))
            ]
            ties = duplicates[ranks[rows[duplicates]] == ranks[rows[duplicates - 1]]]
        self.conflicting_ids: list[int] = ids[ties][
            self._compare_rows(rows[ties], rows[ties - 1])
        ].tolist()
        self._ids, self._row_indexes = ids, rows.astype(np.int32)
        self._matched = np.zeros(len(ids), bool)
        self._matched[duplicates] = True  # only the first row of an id is tracked

    def take_rows(self, ids: IntArray) -> pa.Table:
        if not len(self._ids):
            return self._values.take(pa.nulls(len(ids), pa.int32()))
        # `searchsorted` returns the first of equal ids.
        indexes = np.searchsorted(self._ids, ids).clip(max=len(self._ids) - 1)
        is_absent = self._ids[indexes] != ids
        self._matched[indexes[~is_absent]] = True
        if self.conflicting_ids:
            is_absent |= np.isin(ids, self.conflicting_ids)
        return self._values.take(pa.array(self._row_indexes[indexes], mask=is_absent))

    def has_values(self, column: str) -> bool:
        return bool(len(self._ids)) and column in self._values.column_names

    def get_unmatched_ids(self) -> IntArray:
        ids: IntArray = self._ids[~self._matched]
        return ids

    def _compare_rows(self, rows: IntArray, other_rows: IntArray) -> NDArray[np.bool_]:
        """Return a mask of the pairs from `rows` and `other_rows` that differ in any column."""
        differs = np.zeros(len(rows), bool)
        for column in self._values.columns:
            left, right = column.take(rows), column.take(other_rows)
            exactly_one_null = pc.xor(left.is_null(), right.is_null())
            differs |= pc.coalesce(pc.not_equal(left, right), exactly_one_null).to_numpy()
        return differs
