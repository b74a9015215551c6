"""Read single filings back from the lake, to compare their content."""

from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hermes_pipelines.schemas import FILINGS, HOLDINGS, Row
from hermes_pipelines.stores.lake.manifest import compute_fingerprint
from hermes_pipelines.stores.lake.segments import conform_table

_DESCRIPTION_COLUMNS = ("issuer_name", "title", "maturity_date", "currency")
_FUND_LEVEL_COLUMNS = [
    name
    for name in FILINGS.column_names
    if name not in ("filing_key", "source_id", "accession", "filed_on")
]


class StoredFilingContents:
    """Implements `effective.FilingContents` for the rows of one period's filings table."""

    def __init__(self, root: Path, filings: pa.Table) -> None:
        self._root = root
        self._filings = filings
        self._securities: dict[int, set[object]] = {}
        self._digests: dict[int, str] = {}

    def get_securities(self, filing_key: int) -> set[object]:
        if filing_key not in self._securities:
            columns = ["isin", "cusip", "other_id", *_DESCRIPTION_COLUMNS]
            positions = self._read_positions(self._get_filing(filing_key)).select(columns)
            self._securities[filing_key] = set(map(_get_security_key, positions.to_pylist()))
        return self._securities[filing_key]

    def get_digest(self, filing_key: int) -> str:
        """Return a hash of the fund-level figures and the positions, in any order."""
        if filing_key not in self._digests:
            filing = self._get_filing(filing_key)
            batches = self._read_positions(filing).drop_columns("filing_key").to_batches(10_000)
            self._digests[filing_key] = compute_fingerprint(
                [filing[name] for name in _FUND_LEVEL_COLUMNS],
                sorted(
                    msgspec.json.encode(list(position.values()))
                    for batch in batches
                    for position in batch.to_pylist()
                ),
            )
        return self._digests[filing_key]

    def _get_filing(self, filing_key: int) -> Row:
        index = pc.index(self._filings["filing_key"], filing_key).as_py()
        return dict(self._filings.slice(index, 1).to_pylist()[0])

    def _read_positions(self, filing: Row) -> pa.Table:
        tables = [HOLDINGS.to_arrow_schema().empty_table()]
        if filing["positions"]:
            with pq.ParquetFile(self._root / filing["segment"]) as file:
                for index in range(file.num_row_groups):
                    keys = file.read_row_group(index, ["filing_key"])["filing_key"]
                    if pc.any(mask := pc.equal(keys, filing["filing_key"])).as_py():
                        rows = file.read_row_group(index).filter(mask)
                        tables.append(conform_table(rows, HOLDINGS))
        return pa.concat_tables(tables)


def _get_security_key(position: Row) -> object:
    isin = position["isin"]
    identifier = isin[2:11] if isin and isin.startswith(("US", "CA")) else isin or position["cusip"]
    return (
        identifier or tuple(position[name] for name in _DESCRIPTION_COLUMNS),
        position["other_id"],
    )
