"""Attribute errors in the holdings and detail tables to the filings that they invalidate."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hermes_pipelines.ingest.nport.bulk.details import IntArray
from hermes_pipelines.ingest.nport.bulk.malformed_lines import (
    InvalidRow,
    build_unattributable_error,
)

_NULL_INDEX = -1
_MAX_ORPHAN_SHARE = 0.001
"""Up to this share of the holdings, details without a holding may be orphan rows."""


class ErrorAttributor:
    def __init__(self, row_keys: pa.Table, accessions: list[str]) -> None:
        """Index `row_keys`, which has `holding_id` and `filing` (an index into `accessions`)."""
        self._accessions = accessions
        self.notes: list[str] = []
        self._holding_ids = row_keys["holding_id"].fill_null(_NULL_INDEX).to_numpy()
        self._filing_indexes = row_keys["filing"].fill_null(_NULL_INDEX).to_numpy()

    def attribute_holding_errors(self, errors: dict[int, str]) -> Iterator[tuple[str, str]]:
        """Yield (accession, cause) for filings with invalid details or a duplicate holding id.

        A duplicate id makes it ambiguous which holding the details belong to.
        """
        sorted_ids = np.sort(self._holding_ids)
        duplicate_ids = np.unique(sorted_ids[1:][sorted_ids[1:] == sorted_ids[:-1]])
        invalid_ids = np.concatenate(
            [duplicate_ids[duplicate_ids != _NULL_INDEX], np.fromiter(errors, np.int64)]
        )
        if not len(invalid_ids):
            return
        is_invalid = np.isin(self._holding_ids, invalid_ids)
        # the id itself may be corrupt
        if unmatched_ids := errors.keys() - set(self._holding_ids[is_invalid].tolist()):
            raise build_unattributable_error(errors[min(unmatched_ids)])
        row_indexes = np.flatnonzero(is_invalid & (self._filing_indexes != _NULL_INDEX))
        for row_index in row_indexes[
            np.unique(self._filing_indexes[row_indexes], return_index=True)[1]
        ]:
            holding_id = int(self._holding_ids[row_index])
            cause = errors.get(holding_id, f"several holdings have the HOLDING_ID {holding_id}")
            yield self._accessions[self._filing_indexes[row_index]], cause

    def attribute_invalid_rows(self, invalid_rows: list[InvalidRow]) -> Iterator[tuple[str, str]]:
        """Yield (accession, cause) for each filing that `invalid_rows` may belong to.

        A row without a key invalidates the adjacent filings and all filings with no holdings. That
        requires each filing's rows to be contiguous; otherwise the data set is rejected.
        """
        yield from ((key, cause) for _, key, cause, _ in invalid_rows if key)
        if not (
            keyless_rows := [invalid_row for invalid_row in invalid_rows if not invalid_row.key]
        ):
            return
        row_indexes = np.flatnonzero(self._filing_indexes != _NULL_INDEX)
        filing_indexes = self._filing_indexes[row_indexes]
        if not _is_contiguous(filing_indexes):
            raise build_unattributable_error(keyless_rows[0].cause)
        for row_index, _, cause, _ in keyless_rows:
            next_index = int(np.searchsorted(row_indexes, row_index))
            for filing_index in filing_indexes[max(next_index - 1, 0) : next_index + 1]:
                yield self._accessions[filing_index], f"it may have lost rows at {cause}"
        for filing_index in self._find_empty_filings():
            yield (
                self._accessions[filing_index],
                f"it may have lost rows at {keyless_rows[0].cause}",
            )

    def attribute_missing_holdings(
        self, missing_ids: IntArray, invalid_rows: list[InvalidRow], table_name: str
    ) -> Iterator[tuple[str, str]]:
        """Yield (accession, cause) for each filing that may own one of `missing_ids`.

        These ids have details but no holding, which is the only evidence of lost rows, because the
        data set has no row counts. The candidates are the filings with the adjacent ids and those
        with no holdings. If filings' ids interleave, the table is taken to be truncated, which
        adds its last filing. If their rows interleave too, the data set is rejected.

        A few such ids may be orphan rows, and never reject the data set. They exclude only a filing
        whose run of ids encloses one and, if one adjoins the table's last filing, that filing and
        those with no holdings.
        """
        unreadable_rows = {
            row.row_index for row in invalid_rows if self._holding_ids[row.row_index] == _NULL_INDEX
        }
        if len(missing_ids) <= len(unreadable_rows):  # those rows are attributed separately
            return
        cause = (
            f"{table_name} lacks holdings that the other tables describe "
            f"({len(missing_ids):,}, such as HOLDING_ID {missing_ids[0]})"
        )
        is_known = (self._filing_indexes != _NULL_INDEX) & (self._holding_ids != _NULL_INDEX)
        ids, filings_by_row = self._holding_ids[is_known], self._filing_indexes[is_known]
        order = np.argsort(ids)
        filings_by_id = filings_by_row[order]
        next_indexes = np.searchsorted(ids[order], missing_ids)
        padded_filings = np.pad(filings_by_id, 1, constant_values=_NULL_INDEX)
        preceding, following = padded_filings[next_indexes], padded_filings[next_indexes + 1]
        adjacent, last_filing = np.union1d(preceding, following), filings_by_row[-1:]
        if len(missing_ids) <= _MAX_ORPHAN_SHARE * len(ids):
            self.notes.append(cause)
            candidates = [preceding[(preceding == following) & _is_contiguous(filings_by_id)]]
            if _is_contiguous(filings_by_row) and last_filing[0] in adjacent:
                candidates += [last_filing, self._find_empty_filings()]
        elif _is_contiguous(filings_by_id):
            candidates = [adjacent, self._find_empty_filings()]
        elif _is_contiguous(filings_by_row):
            candidates = [adjacent, last_filing, self._find_empty_filings()]
        else:
            raise build_unattributable_error(cause)
        for filing_index in np.setdiff1d(np.concatenate(candidates), [_NULL_INDEX]):
            yield self._accessions[filing_index], f"it may have lost rows: {cause}"

    def _find_empty_filings(self) -> IntArray:
        return np.setdiff1d(np.arange(len(self._accessions)), self._filing_indexes)


def _is_contiguous(filing_indexes: IntArray) -> bool:
    """Return whether each filing occupies one run of `filing_indexes`."""
    return bool(np.count_nonzero(np.diff(filing_indexes)) < max(len(np.unique(filing_indexes)), 1))
