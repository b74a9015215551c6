"""Resolve which fund each filing belongs to, from the identifiers in all periods.

A filing that lacks the series id, or the LEI too, joins the fund that other filings identify. A
name never identifies a fund alone: it only chooses among the funds of one LEI or one registrant.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from itertools import combinations, product
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.stores.lake.manifest import compute_fingerprint

_LEI_PATTERN = "^[A-Z0-9]{18}[0-9]{2}$"
_MONTHS_BETWEEN_REPORTS = 3


class FilingIdentity(NamedTuple):
    filing_key: int
    filed_fund_id: str
    series_lei: str | None
    cik: str | None
    fund_name: str | None
    registrant: str | None
    period_end_date: date
    is_amendment: bool
    origin: str
    net_assets: float | None

    @property
    def name_key(self) -> str:
        """The normalized series name. Empty if the fund is the registrant itself."""
        name = _normalize_name(self.fund_name)
        return "" if name == _normalize_name(self.registrant) else name

    @property
    def has_only_cik(self) -> bool:
        return self.filed_fund_id == self.cik

    @property
    def has_only_lei(self) -> bool:
        return bool(re.match(_LEI_PATTERN, self.filed_fund_id))

    @property
    def has_series_id(self) -> bool:
        return not (self.has_only_cik or self.has_only_lei)


_FilingGroups = dict[str, list[FilingIdentity]]
_ConflictTest = Callable[[FilingIdentity, FilingIdentity], bool]


def resolve_fund_ids(filings: pa.Table) -> pa.Array:
    """Return the fund id of each row of `filings`, which has the columns of `FilingIdentity`."""
    identities = _select_related_filings(filings)
    fund_ids = {filing.filing_key: filing.filed_fund_id for filing in identities}
    series_filings = [filing for filing in identities if filing.has_series_id]
    series_by_lei = _group_filings(series_filings, lambda filing: filing.series_lei)
    series_by_cik = _group_filings(series_filings, lambda filing: filing.cik)

    def group_by_fund(members: Iterable[FilingIdentity]) -> _FilingGroups:
        return _group_filings(members, lambda filing: fund_ids[filing.filing_key])

    lei_filings = (filing for filing in identities if filing.has_only_lei)
    for lei, members in group_by_fund(lei_filings).items():
        names = {(filing.cik, filing.name_key) for filing in members}
        # A series that never states an LEI beside its id is recognized by registrant and name.
        identified = series_by_lei.get(lei) or [
            filing
            for cik, name_key in names
            for filing in series_by_cik.get(cik or "", ())
            if filing.name_key == name_key and not filing.series_lei
        ]
        fund_ids |= _assign_funds(lei, members, group_by_fund(identified), _conflicts_under_lei)
    for cik, members in _group_filings(identities, lambda filing: filing.cik).items():
        unidentified = [filing for filing in members if filing.has_only_cik]
        funds = group_by_fund(filing for filing in members if not filing.has_only_cik)
        fund_ids |= _assign_funds(cik, unidentified, funds, _conflicts_under_cik)

    indexes = pc.index_in(filings["filing_key"], pa.array(fund_ids, pa.int64()))
    resolved_ids = pa.array(fund_ids.values(), pa.string()).take(indexes)
    return pc.coalesce(resolved_ids, filings["filed_fund_id"]).combine_chunks()


def _select_related_filings(filings: pa.Table) -> list[FilingIdentity]:
    """Return the few filings that lack a series id, and those that share their CIK or LEI."""
    filed_id = pc.field("filed_fund_id")
    lacks_series_id = pc.match_substring_regex(filed_id, _LEI_PATTERN) | (
        filed_id == pc.field("cik")
    )
    unidentified = filings.filter(lacks_series_id)
    related = filings.filter(
        lacks_series_id
        | pc.field("cik").isin(unidentified["cik"].drop_null().unique())
        | pc.field("series_lei").isin(unidentified["filed_fund_id"].unique())
    )
    return [FilingIdentity(**row) for row in related.select(FilingIdentity._fields).to_pylist()]


def _assign_funds(
    shared_id: str, filings: list[FilingIdentity], funds: _FilingGroups, conflicts: _ConflictTest
) -> dict[int, str]:
    """Return a fund id by key for `filings`, whose only identifier is `shared_id`.

    `funds` holds the filings that have `shared_id` and also a more specific identifier.
    """
    if not filings:
        return {}
    filings_by_name = _group_filings(filings, lambda filing: filing.name_key)
    funds_by_name = defaultdict(set)
    for fund_id, members in funds.items():
        for filing in members:
            funds_by_name[filing.name_key].add(fund_id)
    is_one_fund = len(funds) <= 1 and not any(
        first.name_key != second.name_key and conflicts(first, second)
        for groups in combinations([*funds.values(), *filings_by_name.values()], 2)
        for first, second in product(*groups)
    )

    def choose_fund_id(name_key: str) -> str:
        if len(funds_by_name[name_key]) == 1:
            return next(iter(funds_by_name[name_key]))
        if is_one_fund:  # the fund was renamed, at most
            return next(iter(funds), shared_id)
        return f"{shared_id}-{compute_fingerprint(name_key)[:8]}" if name_key else shared_id

    return {filing.filing_key: choose_fund_id(filing.name_key) for filing in filings}


def _conflicts_under_lei(first: FilingIdentity, second: FilingIdentity) -> bool:
    """Return whether differently named filings with one LEI, the trust's, are of two funds."""
    return (
        first.period_end_date == second.period_end_date
        and first.is_amendment == second.is_amendment
        and not _is_same_report(first, second)
    )


def _conflicts_under_cik(first: FilingIdentity, second: FilingIdentity) -> bool:
    """Return whether differently named filings of one registrant are of two funds."""
    if _is_same_report(first, second):
        return False
    if (first.has_series_id or second.has_series_id) and first.name_key and second.name_key:
        # A trust with series ids has other series, whether or not they are loaded.
        return True
    first_day, second_day = first.period_end_date, second.period_end_date
    month_count = 12 * (first_day.year - second_day.year) + first_day.month - second_day.month
    return abs(month_count) < _MONTHS_BETWEEN_REPORTS


def _is_same_report(first: FilingIdentity, second: FilingIdentity) -> bool:
    """Return whether one is the other's amendment, or its copy in another source format."""
    return (
        first.period_end_date == second.period_end_date
        and first.net_assets == second.net_assets
        and (first.is_amendment, first.origin) != (second.is_amendment, second.origin)
    )


def _group_filings(
    filings: Iterable[FilingIdentity], get_key: Callable[[FilingIdentity], str | None]
) -> _FilingGroups:
    groups = defaultdict(list)
    for filing in filings:
        if (key := get_key(filing)) is not None:
            groups[key].append(filing)
    return groups


def _normalize_name(name: str | None) -> str:
    return "".join(filter(str.isalnum, (name or "").casefold()))
