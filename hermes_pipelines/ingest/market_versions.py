"""Recognize a market file that is a new version of one loaded from the same path."""

import pyarrow as pa
import pyarrow.parquet as pq

from hermes_pipelines.stores.lake.manifest import LakeSnapshot, LakeSource

_KEY_COLUMNS = {"companies": ["name", "ticker"], "index_closes": ["index", "date"]}
_MIN_SHARED_FRACTIONS = {"companies": 0.9, "index_closes": 1.0}
"""A correction may delete a few companies. A history that lacks any date extends the other."""


def find_earlier_versions(lake: LakeSnapshot, source: LakeSource) -> list[LakeSource]:
    """Return the loaded sources that the new, uncommitted `source` replaces.

    The path alone does not decide: unrelated exports are often saved under one name.
    """
    if source.table not in _KEY_COLUMNS or not source.loaded_from:
        return []
    return [
        earlier
        for earlier in lake.list_sources(source.table)
        if earlier.loaded_from == source.loaded_from
        and earlier.id != source.id
        and _covers_source(lake, source, earlier)
    ]


def _covers_source(lake: LakeSnapshot, source: LakeSource, earlier: LakeSource) -> bool:
    """Return whether `source` has the populated columns and the keys of `earlier`."""
    rows, earlier_rows = _read_rows(lake, source), _read_rows(lake, earlier)
    keys, earlier_keys = (
        set(zip(*table.select(_KEY_COLUMNS[source.table]).to_pydict().values(), strict=True))
        for table in (rows, earlier_rows)
    )
    min_shared_count = _MIN_SHARED_FRACTIONS[source.table] * len(earlier_keys)
    has_all_columns = _list_populated_columns(earlier_rows) <= _list_populated_columns(rows)
    return has_all_columns and len(keys & earlier_keys) >= min_shared_count


def _read_rows(lake: LakeSnapshot, source: LakeSource) -> pa.Table:
    with pq.ParquetFile(lake.root / str(source.file)) as file:
        return file.read()


def _list_populated_columns(rows: pa.Table) -> set[str]:
    return {name for name in rows.column_names if rows[name].null_count < len(rows)}
