"""Distribute an investment in a fund over the funds that it holds, to any depth."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class FundLink(NamedTuple):
    """A filing's position in the shares of another loaded fund."""

    filing_key: int
    security: int
    held_filing_key: int
    ownership: float
    """The position's value over the held fund's net assets."""


class LookThrough:
    """Accumulates the fraction of each filing's positions that a portfolio owns."""

    def __init__(self, links: Mapping[int, Sequence[FundLink]]) -> None:
        self._links = links
        self.filing_scales: dict[int, float] = defaultdict(float)
        self.link_scales: dict[FundLink, float] = defaultdict(float)
        """The fraction of each link that stays a position, which is 0 unless it closes a cycle."""

    def add_investment(self, filing_key: int, scale: float) -> None:
        order = self._sort_filings(filing_key)
        indices = {key: index for index, key in enumerate(order)}
        scales = dict.fromkeys(order, 0.0) | {filing_key: scale}
        for key in order:
            self.filing_scales[key] += scales[key]
            for link in self._links[key]:
                if indices[link.held_filing_key] > indices[key]:
                    scales[link.held_filing_key] += scales[key] * link.ownership
                    self.link_scales.setdefault(link, 0.0)
                else:
                    self.link_scales[link] += scales[key]

    def _sort_filings(self, root_key: int) -> list[int]:
        """Return the reachable filings in reverse postorder: only a cycle's link points back."""
        postorder, visited = [], {root_key}
        stack = [(root_key, iter(self._links[root_key]))]
        while stack:
            key, links = stack[-1]
            if not (link := next(links, None)):
                postorder.append(key)
                stack.pop()
            elif link.held_filing_key not in visited:
                visited.add(link.held_filing_key)
                stack.append((link.held_filing_key, iter(self._links[link.held_filing_key])))
        return postorder[::-1]
