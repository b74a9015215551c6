"""The sample generator's public API."""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hermes_pipelines.sample.bulk_zip import write_zip
from hermes_pipelines.sample.funds import SampleFilings, SampleFunds
from hermes_pipelines.sample.holdings import generate_batches
from hermes_pipelines.sample.market import SimulatedMarket
from hermes_pipelines.sample.market_files import write_companies, write_index_closes
from hermes_pipelines.sample.rng import KeyedRandom
from hermes_pipelines.sample.share_classes import write_fund_tickers
from hermes_pipelines.sample.xml_filing import write_filings


@dataclass(frozen=True)
class SampleGenerator:
    """A deterministic generator of synthetic fund data.

    Equal fields produce identical bytes, in any call order. A quarter, such as `2026Q3`, is the
    reporting period of its filings.
    """

    seed: int = 1
    fund_count: int = 36
    quarter_count: int = 12
    mean_positions: int = 250
    """The mean number of positions per filing."""
    last_quarter: str = "2026Q3"
    credit_signal: bool = True
    """Whether features other than the spread predict a bond's distress."""
    part_count: int = 1
    """The number of filings in each report of the 22nd fund, and of every 300th after it."""

    def __post_init__(self) -> None:
        if min(self.fund_count, self.quarter_count, self.mean_positions) < 1:
            raise ValueError(
                "fund_count, quarter_count and mean_positions must each be at least 1."
            )
        if not 1 <= self.part_count <= 10:
            raise ValueError(f"part_count must be from 1 to 10, not {self.part_count}.")
        if not re.fullmatch(r"[12]\d{3}Q[1-4]", self.last_quarter):
            raise ValueError(
                f"last_quarter must be formatted like 2026Q3, not {self.last_quarter!r}."
            )

    @property
    def quarter_names(self) -> list[str]:
        """The sample's quarters, oldest first."""
        last_index = 4 * int(self.last_quarter[:4]) + int(self.last_quarter[5]) - 1
        return [
            f"{index // 4}Q{index % 4 + 1}"
            for index in range(last_index - self.quarter_count + 1, last_index + 1)
        ]

    def write_quarter(self, output_directory: Path, quarter: str) -> Path:
        """Write the quarter's filings and the previous one's late amendments as an SEC zip."""
        filings = self._list_filings(quarter)
        path = _ensure_directory(output_directory) / f"{quarter.lower()}_nport.zip"
        write_zip(path, generate_batches(self._funds, filings))
        return path

    def write_large_amendment(
        self, output_directory: Path, quarter: str, position_count: int
    ) -> Path:
        """Write a zip that amends the first fund's filing to at most `position_count` positions.

        The fund holds each kind of instrument in proportion to the market. The zip's holding ids
        do not overlap those of `write_quarter`.
        """
        instrument_counts = np.bincount(self._funds.market.instruments.kind)
        held_fraction = min(position_count / instrument_counts.sum(), 1)
        funds = copy.copy(self._funds)
        funds.position_counts = funds.position_counts.copy()
        funds.position_counts[0] = instrument_counts * held_fraction
        filings = self._list_filings(quarter)
        original = filings[(filings.fund == 0) & (filings.revision == 0)]
        amendment = SampleFilings(original.fund, original.month, original.revision + 2)
        path = _ensure_directory(output_directory) / f"{quarter.lower()}_large_fund_nport.zip"
        write_zip(path, generate_batches(funds, amendment), holding_id_offset=10**9)
        return path

    def write_xml(
        self, output_directory: Path, quarter: str, funds: int | Iterable[int] | None = None
    ) -> list[Path]:
        """Write the same filings as `write_quarter`, one file each.

        `funds` limits the output to the first N funds, or to the given fund indexes.
        """
        filings = self._list_filings(quarter)
        if funds is not None:
            fund_indexes = range(funds) if isinstance(funds, int) else funds
            filings = filings[np.isin(filings.fund, list(fund_indexes))]
        return list(
            write_filings(
                _ensure_directory(output_directory), generate_batches(self._funds, filings)
            )
        )

    def write_market_files(self, output_directory: Path) -> list[Path]:
        """Write a company table and daily index closes."""
        return [
            write_companies(
                _ensure_directory(output_directory) / "sample_companies.csv", self._funds.market
            ),
            write_index_closes(output_directory / "sample_index_closes.csv", self._funds.market),
        ]

    def write_fund_tickers(self, output_directory: Path) -> Path:
        """Write the share classes' tickers as the SEC's `company_tickers_mf.json`."""
        path = _ensure_directory(output_directory) / "company_tickers_mf.json"
        return write_fund_tickers(path, self._funds)

    def write_all(self, output_directory: Path) -> list[Path]:
        """Write older quarters as zips, the latest quarter as XML, market files and tickers."""
        return [
            *(self.write_quarter(output_directory, quarter) for quarter in self.quarter_names[:-1]),
            *self.write_xml(output_directory, self.last_quarter),
            *self.write_market_files(output_directory),
            self.write_fund_tickers(output_directory),
        ]

    @cached_property
    def _funds(self) -> SampleFunds:
        first_month = np.datetime64(self.last_quarter[:4], "M")
        first_month += 3 * (int(self.last_quarter[5]) - self.quarter_count)
        market = SimulatedMarket(
            KeyedRandom(self.seed),
            first_month,
            month_count=3 * self.quarter_count,
            position_count=self.fund_count * self.mean_positions,
            has_credit_signal=self.credit_signal,
        )
        return SampleFunds(market, self.fund_count, self.mean_positions, self.part_count)

    def _list_filings(self, quarter: str) -> SampleFilings:
        names = self.quarter_names
        if quarter not in names:
            raise ValueError(f"This sample runs from {names[0]} to {names[-1]}, not {quarter!r}.")
        return self._funds.list_filings(names.index(quarter))


def _ensure_directory(directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    return directory
