"""Select the effective filing, or its parts, among one fund's filings for one period."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, Protocol

_ORIGIN_RANKS = {"neo4j": 0, "bulk": 1, "xml": 2}
"""Of several copies of one filing, the one with the highest rank has the most detail."""


class FilingCandidate(NamedTuple):
    filing_key: int
    is_amendment: bool
    filed_on: date | None
    accession: str | None
    source_id: str
    origin: str
    net_assets: float | None
    total_assets: float | None
    positions: int
    value_usd: float


class FilingContents(Protocol):
    """Access to filings' positions, which is slow and so used only where totals cannot decide."""

    def get_securities(self, filing_key: int) -> Set[object]: ...

    def get_digest(self, filing_key: int) -> str: ...


@dataclass
class ReportSelection:
    part_keys: list[int] = field(default_factory=list)
    """The effective filings, oldest first. The last one supplies the fund-level figures."""
    superseded_by: dict[int, int] = field(default_factory=dict)
    """For each other filing, the one that replaced it."""
    duplicate_keys: set[int] = field(default_factory=set)
    """The keys of `superseded_by` that are another copy of the filing that replaced them."""
    ties: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of an effective filing and a different one that it replaced arbitrarily."""


def select_report(filings: Sequence[FilingCandidate], contents: FilingContents) -> ReportSelection:
    """Apply `filings` from oldest to newest. The result does not depend on their order."""
    selection = ReportSelection()
    distinct_filings = _remove_duplicates(filings, contents, selection)
    parts: list[FilingCandidate] = []
    for index, filing in enumerate(distinct_filings):
        replaced_parts = _find_replaced_parts(filing, parts, distinct_filings[:index], contents)
        selection.superseded_by |= {part.filing_key: filing.filing_key for part in replaced_parts}
        parts = [*(part for part in parts if part not in replaced_parts), filing]
    for part in parts[:-1]:
        if _is_redistributed(part, parts, contents):
            selection.superseded_by[part.filing_key] = parts[-1].filing_key
            parts.remove(part)
    selection.part_keys = [part.filing_key for part in parts]
    parts_by_key = {part.filing_key: part for part in parts}
    own_dates = {filing.filing_key: filing.filed_on for filing in filings}
    for filing in distinct_filings:
        key = filing.filing_key
        while key in selection.superseded_by:
            key = selection.superseded_by[key]
        if (
            key != filing.filing_key
            and _is_unordered(filing, parts_by_key[key])
            and (own_dates[key] == own_dates[filing.filing_key] or not filing.accession)
        ):
            selection.ties.append((key, filing.filing_key))
    return selection


def _remove_duplicates(
    filings: Sequence[FilingCandidate], contents: FilingContents, selection: ReportSelection
) -> list[FilingCandidate]:
    """Return one copy of each filing, oldest first, and record the others in `selection`."""
    own_dates = {filing.filing_key: filing.filed_on or date.min for filing in filings}
    dated_filings = [_copy_accession(filing, filings, contents) for filing in filings]
    distinct_filings: list[FilingCandidate] = []
    for filing in sorted(
        dated_filings,
        key=lambda filing: (_ORIGIN_RANKS[filing.origin], _get_precedence(filing)),
        reverse=True,
    ):
        copies = (other for other in distinct_filings if _is_duplicate(filing, other, contents))
        if retained_copy := next(copies, None):
            selection.superseded_by[filing.filing_key] = retained_copy.filing_key
            selection.duplicate_keys.add(filing.filing_key)
        else:
            distinct_filings.append(filing)
    # Two XML files can take one accession number; their signature dates then order them.
    return sorted(
        distinct_filings,
        key=lambda filing: (
            _get_precedence(filing)[:3],
            own_dates[filing.filing_key],
            _get_precedence(filing),
        ),
    )


def _copy_accession(
    filing: FilingCandidate, filings: Sequence[FilingCandidate], contents: FilingContents
) -> FilingCandidate:
    """Give bare XML the accession number and filing date of its bulk rows, if they are loaded."""
    if filing.origin != "xml" or filing.accession:
        return filing
    matches = [
        other for other in filings if other.origin == "bulk" and _has_same_totals(filing, other)
    ]
    if len(matches) > 1:
        matches = [other for other in matches if _has_overlap(filing, other, contents)] or matches
    if not matches:
        return filing
    # A correction may leave the totals unchanged. A filing is filed on or after its signature date.
    matches.sort(key=_get_precedence)
    signed_on = filing.filed_on or date.max
    twin = next((other for other in matches if (other.filed_on or date.min) >= signed_on), None)
    twin = twin or matches[-1]
    return filing._replace(accession=twin.accession, filed_on=twin.filed_on)


def _is_duplicate(
    filing: FilingCandidate, other: FilingCandidate, contents: FilingContents
) -> bool:
    if filing.accession and other.accession:
        if filing.accession != other.accession:
            return False
        if filing.origin != other.origin:
            return True
    if not _has_same_totals(filing, other):
        return False
    if filing.origin != other.origin:  # bare XML was matched with bulk rows in `_copy_accession`
        return "neo4j" in (filing.origin, other.origin)
    return contents.get_digest(filing.filing_key) == contents.get_digest(other.filing_key)


def _find_replaced_parts(
    filing: FilingCandidate,
    parts: list[FilingCandidate],
    earlier_filings: list[FilingCandidate],
    contents: FilingContents,
) -> list[FilingCandidate]:
    """Return the `parts` that the newer `filing` replaces."""
    is_additional_part = any(_adds_up_with(filing, part) for part in parts)
    if len(parts) <= 1 and not is_additional_part:
        return parts
    if overlapping_parts := [part for part in parts if _has_overlap(filing, part, contents)]:
        return overlapping_parts
    if not is_additional_part:
        return parts
    original_parts = [part for part in parts if part.is_amendment != filing.is_amendment]
    # Two amendments can share the securities of one original, which the first has replaced.
    if original_parts and any(_has_overlap(filing, other, contents) for other in earlier_filings):
        return []
    return original_parts


def _is_redistributed(
    part: FilingCandidate, parts: list[FilingCandidate], contents: FilingContents
) -> bool:
    """Return whether later amendments, with other part boundaries, together restate `part`."""
    amendments = [
        other
        for other in parts
        if other.is_amendment and _get_precedence(other)[:2] > _get_precedence(part)[:2]
    ]
    assets = parts[-1].total_assets or parts[-1].net_assets or 0
    excess = sum(other.value_usd for other in parts) - assets
    if len(amendments) < 2 or abs(excess - part.value_usd) >= abs(excess):
        return False
    securities = contents.get_securities(part.filing_key)
    restated_securities = {
        security
        for other in amendments
        for security in securities & contents.get_securities(other.filing_key)
    }
    return 2 * len(restated_securities) >= len(securities)


def _adds_up_with(filing: FilingCandidate, other: FilingCandidate) -> bool:
    """Return whether the totals of two filings are those of parts of one report."""
    if (
        filing.is_amendment != other.is_amendment
        or filing.net_assets is None
        or not _is_same_amount(filing.net_assets, other.net_assets)
    ):
        return False
    assets = filing.total_assets or other.total_assets or filing.net_assets
    return abs(filing.value_usd + other.value_usd - assets) < min(
        abs(filing.value_usd - assets), abs(other.value_usd - assets)
    )


def _has_overlap(filing: FilingCandidate, other: FilingCandidate, contents: FilingContents) -> bool:
    """Return whether two filings share at least half of the smaller one's securities."""
    first, second = map(contents.get_securities, (filing.filing_key, other.filing_key))
    return 2 * len(first & second) >= min(len(first), len(second))


def _is_unordered(filing: FilingCandidate, other: FilingCandidate) -> bool:
    return _get_precedence(filing)[:2] == _get_precedence(other)[:2] and (
        filing.accession == other.accession or not (filing.accession and other.accession)
    )


def _get_precedence(filing: FilingCandidate) -> tuple[bool, date, str, str, int]:
    return (
        filing.is_amendment,
        filing.filed_on or date.min,
        filing.accession or "",
        filing.source_id,
        filing.filing_key,
    )


def _has_same_totals(filing: FilingCandidate, other: FilingCandidate) -> bool:
    return (
        (filing.is_amendment, filing.positions) == (other.is_amendment, other.positions)
        and _is_same_amount(filing.net_assets, other.net_assets)
        and _is_same_amount(filing.value_usd, other.value_usd)
    )


def _is_same_amount(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=1e-12, abs_tol=0.0101)
