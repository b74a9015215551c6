"""Load the bonds held in a set of filings as arrays with one element per security."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cached_property

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array
from hermes_pipelines.analytics.workspace import Workspace

MIN_BOND_EXPOSURE_USD = 1000  # the usual minimum denomination
MIN_LOAN_EXPOSURE_USD = 100_000  # above a single consumer loan
# `as_of` is the month's last day, up to three days after the business day that a fund reports.
_MAX_REPORT_DATE_OFFSET = np.timedelta64(3, "D")


class NoYieldReason(IntEnum):
    """The reason that no yield can be derived from a bond's price. Set in `bonds.sql`."""

    NONE = 0
    INFLATION_LINKED = 1
    NO_PRICE = 2
    DISPUTED_PRICE = 3
    IMPLAUSIBLE_PRICE = 4
    UNDRAWN = 5
    MANDATORY_CONVERTIBLE = 6
    MISSING_TERMS = 7


@dataclass(frozen=True)
class BondArrays:
    """Column arrays sorted by `security`. A missing number is NaN and a missing date is NaT."""

    security: Array
    issuer: Array
    """A hash of the LEI, else of the normalized name."""
    issuer_name: Array
    """A hash of the normalized name."""
    fund_count: Array
    position_count: Array
    value_usd: Array
    exposure_usd: Array
    """The greater of market value and principal."""
    price: Array
    reporting_fund_count: Array
    """The number of funds that hold it at `as_of`, which give its price and default flags."""
    pricing_fund_count: Array
    default_fund_count: Array
    flagging_fund_count: Array
    """The number of funds that report default or arrears."""
    as_of: Array
    maturity_date: Array
    years_to_maturity: Array
    """NaN for a perpetual."""
    coupon_pct: Array
    currency: Array
    is_tax_exempt: Array
    is_floating: Array
    is_loan: Array
    is_government: Array
    is_convertible: Array
    is_municipal: Array
    has_perpetual_title: Array
    level_3_share: Array
    paid_in_kind_share: Array
    no_yield_reason: Array

    def __len__(self) -> int:
        return len(self.security)

    @cached_property
    def quarter(self) -> Array:
        """The calendar quarter of `as_of`, counted from 1970."""
        return self.as_of.astype("datetime64[M]").astype(np.int64) // 3

    @cached_property
    def is_immaterial(self) -> Array:
        min_exposure = np.where(self.is_loan, MIN_LOAN_EXPOSURE_USD, MIN_BOND_EXPOSURE_USD)
        return np.asarray(self.exposure_usd < min_exposure)

    @cached_property
    def is_overdue(self) -> Array:
        is_past_maturity = self.maturity_date < self.as_of - _MAX_REPORT_DATE_OFFSET
        return np.asarray(is_past_maturity & (self.years_to_maturity == 0))


def read_bonds(workspace: Workspace, filings_table: str, periods: Sequence[date]) -> BondArrays:
    """Aggregate the bonds of the filings in `filings_table`, and create the view `window_lots`."""
    workspace.by_filing("bond_lots", "lots.sql", periods)
    workspace.by_period("window_rates", "FROM exchange_rates", periods)
    workspace.db.execute(
        f"CREATE VIEW window_lots AS FROM bond_lots SEMI JOIN {filings_table} USING (filing_key)"
    )
    _create_multi_lot_table(workspace)
    workspace.by_period("bond_issuers", "issuers_by_period.sql", periods)
    return BondArrays(
        **fetch_arrays(workspace, "bonds.sql") | fetch_arrays(workspace, "issuers.sql")
    )


def _create_multi_lot_table(workspace: Workspace) -> None:
    """Create a table of the (security, filing) pairs that have more than one lot.

    Few pairs need summing by fund, and sorting finds them much faster than grouping all lots.
    """
    query = "SELECT hash(security, filing_key) AS pair FROM window_lots"
    pair_hashes = np.sort(fetch_arrays(workspace, query)["pair"])
    duplicate_pairs = [
        {"pair": pair} for pair in pair_hashes[1:][pair_hashes[1:] == pair_hashes[:-1]].tolist()
    ]
    workspace.create_table_from_rows("multi_lot_pairs", duplicate_pairs, {"pair": "UBIGINT"})


def fetch_arrays(workspace: Workspace, query: str) -> dict[str, Array]:
    columns = workspace.db.execute(workspace.read_sql(query)).fetchnumpy()
    return {name: _fill_masked_values(np.asanyarray(column)) for name, column in columns.items()}


def _fill_masked_values(column: Array) -> Array:
    if column.dtype.kind == "M":
        return np.ma.filled(column, np.datetime64("NaT", "us")).astype("datetime64[D]")
    return np.ma.filled(column, np.nan)
