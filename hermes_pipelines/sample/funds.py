"""Generate the sample funds and their filing metadata."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hermes_pipelines.sample.identifiers import generate_leis
from hermes_pipelines.sample.instrument_kinds import FUND_STYLES, INSTRUMENT_KINDS
from hermes_pipelines.sample.market import SimulatedMarket
from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.string_arrays import (
    StringArray,
    choose_where,
    concat_strings,
    format_integers,
    format_yes_no,
    take_cyclic,
)
from hermes_pipelines.sample.vocabulary import generate_proper_nouns
from hermes_pipelines.schemas import SAMPLE_DATA_LABEL

REGISTRANT_ADDRESS = {
    "ADDRESS1": "1 Sample Street",
    "CITY": "Wilmington",
    "STATE": "US-DE",
    "COUNTRY": "US",
    "ZIP": "19801",
    "PHONE": "302-555-0100",
}

# Far above real SEC ids: CIKs are near 2 million and series ids near 100,000.
_FIRST_CIK = 9_900_000_000
_FIRST_SERIES = 990_000_000
_FIRST_LEI = 1_000_000  # above the issuers' LEI range
_FUNDS_PER_TRUST = 6
_NO_CLOSING_QUARTER = 10_000  # a quarter index beyond any sample
_MONTH_OF_QUARTER = np.array([2, 2, 0, 2, 1, 2, 0, 1, 2, 0, 2])
_KIND_WEIGHTS = np.array(
    [[style.weights.get(kind, 0) / 100 for kind in INSTRUMENT_KINDS] for style in FUND_STYLES]
)
_PRIMARY_KIND = np.array(
    [list(INSTRUMENT_KINDS).index(next(iter(style.weights))) for style in FUND_STYLES]
)


@dataclass(frozen=True)
class SampleFilings:
    """Parallel arrays with one element per filing."""

    fund: NumpyArray
    month: NumpyArray
    revision: NumpyArray
    """0 for the original, 1 for a prompt amendment, 2 for an amendment one quarter late."""

    def __getitem__(self, selector: NumpyArray) -> "SampleFilings":
        return SampleFilings(self.fund[selector], self.month[selector], self.revision[selector])


class SampleFunds:
    """The sample's funds.

    Lifecycle events are assigned by fund index, so that 12 funds cover all of them with any seed.
    """

    def __init__(
        self, market: SimulatedMarket, fund_count: int, mean_positions: int, part_count: int
    ) -> None:
        self.market = market
        rng, fund = market.rng, np.arange(fund_count)
        style = fund % len(FUND_STYLES)
        breadth = np.array([fund_style.breadth for fund_style in FUND_STYLES])[style]
        skew = np.clip(np.log10(fund_count) / 4, 0.3, 1)  # stop one draw dominating a small sample
        breadth = breadth * np.exp(skew * np.clip(rng.draw_logistic("breadth", fund), -3, 3))
        expected_counts = (breadth * mean_positions / breadth.mean())[:, None] * _KIND_WEIGHTS[
            style
        ]
        counts = expected_counts + rng.draw_uniform(
            "rounding", fund[:, None], np.arange(len(INSTRUMENT_KINDS))
        )
        counts[fund, _PRIMARY_KIND[style]] = np.maximum(counts[fund, _PRIMARY_KIND[style]], 1)
        self.position_counts = np.minimum(
            counts.astype(np.int64), np.bincount(market.instruments.kind)
        )
        """Indexed by fund and instrument kind."""
        self.assets_usd = 9e8 * np.exp(1.3 * np.clip(rng.draw_logistic("assets", fund), -3, 4))

        self.inflow_rate = 0.004 * (0.5 + rng.draw_logistic("inflows", fund))
        """The monthly growth of each fund's balances."""
        self.borrowed_fraction = np.where(fund % 24 == 16, 0.2, 0)
        self.part_count = np.where(fund % 300 == 21, part_count, 1)
        """The number of filings that make up one report."""
        # A unit investment trust is its own registrant and has no series. Another fund reports a
        # series LEI but no series id.
        self._has_no_series = fund % 300 == 5
        self.has_series_id = ~self._has_no_series & (fund % 300 != 10)

        quarter_count = market.month_count // 3
        self._event_quarter = 1 + rng.draw_integer(quarter_count - 1, "turning point", fund)
        self._opening_quarter = np.where(
            (fund % 23 == 11) & (quarter_count > 1), self._event_quarter, 0
        )
        self._closing_quarter = np.where(fund % 29 == 8, self._event_quarter, _NO_CLOSING_QUARTER)
        holds_funds = np.array(["fund" in fund_style.weights for fund_style in FUND_STYLES])[style]
        self.investable_funds = np.flatnonzero(
            self.has_series_id
            & ~holds_funds
            & (self._opening_quarter == 0)
            & (self._closing_quarter == _NO_CLOSING_QUARTER)
        )
        """The funds whose shares other funds of the sample hold."""

    def list_filings(self, quarter: int) -> SampleFilings:
        """List a quarter's filings and amendments, and late amendments for the previous one."""
        fund = np.arange(len(self.assets_usd))
        amendment_interval = np.clip(len(fund), 4, 300)
        parts = []
        for revision, report_quarter in enumerate([quarter, quarter, quarter - 1]):
            has_filing = (self._opening_quarter <= report_quarter) & (
                report_quarter < self._closing_quarter
            )
            if revision:
                has_filing &= (fund + 5 * report_quarter) % amendment_interval == revision
            month = 3 * report_quarter + _MONTH_OF_QUARTER[fund % len(_MONTH_OF_QUARTER)]
            parts.append(np.stack([fund, month, np.full_like(fund, revision)])[:, has_filing])
        filings = SampleFilings(*np.hstack(parts))
        return filings[np.argsort(filings.month, kind="stable")]

    def format_accessions(self, filings: SampleFilings, part: NumpyArray) -> StringArray:
        year = self._get_filing_dates(filings).astype("datetime64[Y]").astype(np.int64) + 1970
        # Use one filing agent per 1,000 funds, so that the serial number fits in six digits.
        serial = ((filings.month % 24) * 3 + filings.revision) * 1000 + filings.fund % 1000
        serial = serial + 100_000 * part
        agent = _FIRST_CIK + 90_000_000 + filings.fund // 1000
        return concat_strings(
            format_integers(agent),
            "-",
            format_integers(year % 100, 2),
            "-",
            format_integers(serial, 6),
        )

    def build_identity_columns(
        self, fund: NumpyArray, quarter: NumpyArray | int = 0
    ) -> dict[str, StringArray]:
        """Build the names and identifiers of each `fund` and its registrant, as of `quarter`."""
        has_no_series, trust = self._has_no_series[fund], self._get_trusts(fund)
        family = generate_proper_nouns(trust + 31_000)
        is_renamed = (fund % 19 == 1) & (quarter >= self._event_quarter[fund])
        style = take_cyclic([fund_style.name for fund_style in FUND_STYLES], fund)
        name = concat_strings(family, choose_where(is_renamed, " Select ", " "), style, " Fund")
        return {
            "CIK": format_integers(_FIRST_CIK + trust),
            "REGISTRANT_NAME": concat_strings(f"{SAMPLE_DATA_LABEL}: ", family, " Trust"),
            "REGISTRANT_FILE_NUM": concat_strings("811-", format_integers(90_000 + trust % 10_000)),
            "LEI": generate_leis(2 * _FIRST_LEI + trust),
            "SERIES_NAME": choose_where(has_no_series, "N/A", name),
            "SERIES_ID": choose_where(
                self.has_series_id[fund], concat_strings("S", format_integers(_FIRST_SERIES + fund))
            ),
            "SERIES_LEI": choose_where(has_no_series, "N/A", generate_leis(_FIRST_LEI + fund)),
        }

    def build_filing_columns(self, filings: SampleFilings) -> dict[str, pa.Array]:
        """Build the general information, with the column names of the SEC's data set."""
        fund, quarter = filings.fund, filings.month // 3
        fiscal_year_end = filings.month + 3 * ((self._get_trusts(fund) - quarter) % 4)
        return self.build_identity_columns(fund, quarter) | {
            "FILING_DATE": self._get_filing_dates(filings),
            "SUB_TYPE": choose_where(filings.revision > 0, "NPORT-P/A", "NPORT-P"),
            "REPORT_ENDING_PERIOD": self.market.get_month_end(fiscal_year_end),
            "REPORT_DATE": self._get_report_dates(filings),
            "IS_LAST_FILING": format_yes_no(quarter + 1 == self._closing_quarter[fund]),
            "fund": fund,
        }

    def _get_trusts(self, fund: NumpyArray) -> NumpyArray:
        return np.asarray(
            np.where(self._has_no_series[fund], 1 + 2 * fund, 2 * (fund // _FUNDS_PER_TRUST))
        )

    def _get_report_dates(self, filings: SampleFilings) -> NumpyArray:
        """Return month ends, or the month's last business day for some funds."""
        last_day = self.market.get_month_end(filings.month)
        return np.where(filings.fund % 5 == 4, np.busday_offset(last_day, 0, "backward"), last_day)

    def _get_filing_dates(self, filings: SampleFilings) -> NumpyArray:
        delay_days = 50 + filings.fund % 8 + np.array([0, 14, 95])[filings.revision]
        due_date = self.market.get_month_end(filings.month) + delay_days
        return np.asarray(np.busday_offset(due_date, 0, "forward"))
