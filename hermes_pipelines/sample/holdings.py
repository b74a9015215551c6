"""Generate holdings as one wide row per position, shared by the XML and zip writers."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hermes_pipelines.sample.derivatives import generate_contract_terms
from hermes_pipelines.sample.fund_figures import FundFigures, SamplePositions
from hermes_pipelines.sample.funds import SampleFilings, SampleFunds
from hermes_pipelines.sample.instrument_kinds import INSTRUMENT_KINDS, has_kind_value, is_kind
from hermes_pipelines.sample.issuers import expand_counts
from hermes_pipelines.sample.rng import KeyedRandom, NumpyArray
from hermes_pipelines.sample.securities import SampleSecurities
from hermes_pipelines.sample.share_classes import link_held_funds
from hermes_pipelines.sample.string_arrays import choose_where, format_decimals

_POSITIONS_PER_BATCH = 500_000  # bounds memory use for large quarters
_LOAN_PROBABILITY = 0.08
_MIN_SPLIT_POSITIONS = 30


def generate_batches(
    funds: SampleFunds, filings: SampleFilings
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Yield batches of (filings, holdings), with the holdings in filing order."""
    batch_indexes = (
        np.cumsum(funds.position_counts[filings.fund].sum(axis=1)) // _POSITIONS_PER_BATCH
    )
    for batch_index in np.unique(batch_indexes):
        yield _build_batch(funds, filings[batch_indexes == batch_index])


def _select_positions(funds: SampleFunds, filings: SampleFilings) -> tuple[NumpyArray, NumpyArray]:
    """Return the filing index and the instrument index of each position."""
    market, rng = funds.market, funds.market.rng
    counts = funds.position_counts[filings.fund].ravel()
    filing_kind, slot = expand_counts(counts)
    filing, kind = np.divmod(filing_kind, len(INSTRUMENT_KINDS))
    fund, month, slot_count = filings.fund[filing], filings.month[filing], counts[filing_kind]

    # Each slot draws from a disjoint range of instruments, so that no fund holds one twice, and
    # redraws every five years. Squaring makes the first instruments the most widely held.
    slot_key = (fund * len(INSTRUMENT_KINDS) + kind) * 2**20 + slot
    holding_period = (month + rng.draw_integer(60, "turnover", slot_key)) // 60
    quantile = (slot + rng.draw_uniform("choice", slot_key, holding_period)) / slot_count
    available_count = np.bincount(market.instruments.kind)
    first_instrument = np.cumsum(available_count) - available_count
    instrument = (
        first_instrument[kind]
        + slot
        + ((available_count[kind] - slot_count) * quantile**2).astype(np.int64)
    )

    # Funds sell the debt of deteriorating issuers, and amendments remove a few positions.
    months_deteriorating = market.credit.months_deteriorating[
        month, market.instruments.issuer[instrument]
    ]
    is_sold = has_kind_value(kind, "units", "PA") & rng.draw_bernoulli(
        np.minimum(0.05 * months_deteriorating, 0.4), "sold", slot_key
    )
    is_removed = rng.draw_bernoulli(0.03 * filings.revision[filing], "withdrawn", slot_key)
    is_held = ~(is_sold | is_removed) | (slot == 0)
    return filing[is_held], instrument[is_held]


def _build_batch(funds: SampleFunds, filings: SampleFilings) -> tuple[pa.Table, pa.Table]:
    market, rng = funds.market, funds.market.rng
    filing, instrument = _select_positions(funds, filings)
    fund, month = filings.fund[filing], filings.month[filing]
    security_keys, security = np.unique(
        instrument * market.month_count + month, return_inverse=True
    )
    securities = SampleSecurities(market, *np.divmod(security_keys, market.month_count))
    kind, country = securities.kind[security], securities.country[security]
    is_debt, is_derivative = securities.is_debt[security], securities.is_derivative[security]

    # A position is bought once and grows with the fund's inflows. An amendment restates it.
    inflows = np.exp(filings.month * funds.inflow_rate[filings.fund])
    assets_usd = funds.assets_usd[filings.fund] * inflows * (1 + 0.01 * filings.revision)
    mean_exposure = assets_usd / funds.position_counts[filings.fund].sum(axis=1)
    exposure = mean_exposure[filing] * np.exp(
        0.7 * np.clip(rng.draw_logistic("stake", fund, instrument), -3, 3) - 0.25
    )
    is_short = rng.draw_bernoulli(
        np.where(is_derivative, 0.4, 0.05 * (fund % 12 == 0)), "short", fund, instrument
    )
    local_exposure = np.where(is_short, -exposure, exposure) * market.exchange_rate[0, country]
    lot_size = np.where(is_debt, 1000, 1)
    balance = np.copysign(
        np.ceil(np.abs(local_exposure) / securities.compute_initial_price()[security] / lot_size),
        local_exposure,
    )
    balance = balance * lot_size

    # Funds use different pricing services and fix exchange rates at different times.
    exchange_rate = market.exchange_rate[month, country]
    exchange_rate = exchange_rate * (
        1 + 0.0005 * (country > 0) * rng.draw_logistic("fixing", filings.fund)[filing]
    )
    pricing_noise = 1 + 0.001 * is_debt * (rng.draw_uniform("mark", fund, instrument, month) - 0.5)
    value = balance * securities.compute_price()[security] * pricing_noise / exchange_rate
    value = np.where(
        is_derivative, 0.02 * exposure * rng.draw_logistic("gain", fund, instrument, month), value
    )
    value = np.where(is_kind(kind, "private") & (instrument % 2 == 0), np.nan, value)
    balance = balance * securities.compute_split_factor()[security]
    loan_value = _draw_loan_values(rng, fund, instrument, month, kind, value)
    is_on_loan = loan_value > 0
    positions = SamplePositions(filing, security, np.nan_to_num(value), loan_value)
    figures = FundFigures(funds, filings, securities, positions, cash_usd=0.01 * assets_usd)

    balance, terms = generate_contract_terms(
        market, fund, instrument, month, local_exposure, balance
    )
    security_columns = link_held_funds(funds, securities, securities.build_columns())
    columns = {name: column.take(security) for name, column in security_columns.items()}
    # Filers report different identifiers. Some omit the ISIN if there is a CUSIP.
    omits_isin = (fund % 7 == 6) & (country == 0)
    has_internal_id = (
        omits_isin | (fund % 3 == 0) | columns["IDENTIFIER_ISIN"].is_null().to_numpy(False)
    )
    columns |= terms | {
        "IDENTIFIER_ISIN": choose_where(~omits_isin, columns["IDENTIFIER_ISIN"]),
        "IDENTIFIER_TICKER": choose_where(fund % 4 != 1, columns["IDENTIFIER_TICKER"]),
        "OTHER_IDENTIFIER": choose_where(has_internal_id, columns["OTHER_IDENTIFIER"]),
        "BALANCE": format_decimals(balance),
        "CURRENCY_VALUE": format_decimals(value),
        "EXCHANGE_RATE": format_decimals(np.where(country > 0, exchange_rate, np.nan), 6),
        "PERCENTAGE": format_decimals(100 * value / figures.net_assets[filing], 10),
        "LOAN_VALUE": format_decimals(loan_value[is_on_loan]).take(
            pa.array(np.cumsum(is_on_loan) - 1, mask=~is_on_loan)
        ),
        "PAYOFF_PROFILE": choose_where(
            is_derivative, "N/A", choose_where(is_short, "Short", "Long")
        ),
        "kind": kind,
    }
    reports = pa.table(funds.build_filing_columns(filings) | figures.build_columns())
    parts = _split_into_parts(funds, filings, reports, np.bincount(filing, minlength=len(reports)))
    part_index = np.repeat(np.arange(len(parts)), parts["positions"].to_numpy())
    columns["ACCESSION_NUMBER"] = parts["ACCESSION_NUMBER"].take(part_index)
    return parts, pa.table(columns)


def _draw_loan_values(
    rng: KeyedRandom,
    fund: NumpyArray,
    instrument: NumpyArray,
    month: NumpyArray,
    kind: NumpyArray,
    value: NumpyArray,
) -> NumpyArray:
    """Draw each position's value on loan. Half of the funds lend some of their stocks and bonds."""
    is_lendable = (fund % 4 < 2) & is_kind(kind, "stock", "foreign stock", "bond") & (value > 0)
    draw = rng.draw_uniform("loan", fund[is_lendable], instrument[is_lendable], month[is_lendable])
    loan_value = np.zeros(len(value))
    lent_fraction = np.where(draw < _LOAN_PROBABILITY, draw / _LOAN_PROBABILITY, 0)
    loan_value[is_lendable] = (lent_fraction * value[is_lendable]).round(2)
    return loan_value


def _split_into_parts(
    funds: SampleFunds, filings: SampleFilings, reports: pa.Table, position_counts: NumpyArray
) -> pa.Table:
    """Return one row per filed part, with its accession number and its count of positions.

    The parts of a report repeat its fund-level figures, and divide its positions in order.
    """
    part_counts = np.where(
        position_counts < _MIN_SPLIT_POSITIONS, 1, funds.part_count[filings.fund]
    )
    report, part = expand_counts(part_counts)
    part_sizes = (position_counts[report] + part) // part_counts[report]
    return (
        reports.take(report)
        .append_column("ACCESSION_NUMBER", funds.format_accessions(filings[report], part))
        .append_column("positions", pa.array(part_sizes))
    )
