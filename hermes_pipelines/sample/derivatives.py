"""Generate the contract terms of derivative positions."""

import numpy as np
import pyarrow as pa

from hermes_pipelines.sample.identifiers import generate_leis
from hermes_pipelines.sample.instrument_kinds import (
    INSTRUMENT_KINDS,
    IssuerGroup,
    has_kind_value,
    is_kind,
)
from hermes_pipelines.sample.market import SimulatedMarket
from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.string_arrays import (
    StringArray,
    choose_where,
    concat_strings,
    format_decimals,
    take_cyclic,
)
from hermes_pipelines.sample.vocabulary import CURRENCIES

_EUR_INDEX, _GBP_INDEX = CURRENCIES.index("EUR"), CURRENCIES.index("GBP")
_SHARES_PER_OPTION = 100
_CLEARING_HOUSE_ENTITY = 3_000_000  # above the LEI ranges of issuers, funds and trusts
_EXCHANGE_TRADED_KINDS = (
    "index future", "bond future", "future option", "equity option", "commodity option",
)  # fmt: skip
_REFERENCE_INDEXES = {
    "index future": "Sample Equity Index",
    "equity option": "Sample Equity Index",
    "bond future": "Sample Treasury Index",
    "bond forward": "Sample Treasury Index",
    "future option": "Sample Treasury Index",
    "rate swap": "Sample Overnight Rate",
    "swaption": "Sample Overnight Rate",
    "commodity option": "Sample Crude Oil Index",
}


def generate_contract_terms(
    market: SimulatedMarket,
    fund: NumpyArray,
    instrument: NumpyArray,
    month: NumpyArray,
    exposure: NumpyArray,
    balance: NumpyArray,
) -> tuple[NumpyArray, dict[str, StringArray]]:
    """Return every position's balance, and the derivative-only columns.

    `exposure` is in the position's currency, and is negative for a short position.
    """
    is_derivative = has_kind_value(market.instruments.kind[instrument], "units", "NC")
    fund, instrument, month, exposure = (
        array[is_derivative] for array in (fund, instrument, month, exposure)
    )
    rng, kind = market.rng, market.instruments.kind[instrument]
    country = market.issuers.country[market.instruments.issuer[instrument]]
    notional = np.round(3 * exposure, -2)

    # A currency contract's other leg is USD. For a cross it is EUR, or GBP against EUR.
    other_currency = np.where(np.array(CURRENCIES)[country] == "EUR", _GBP_INDEX, _EUR_INDEX)
    other_currency = np.where(is_kind(kind, "cross forward"), other_currency, 0)
    local_amount = np.abs(notional)
    other_amount = (
        local_amount
        / market.exchange_rate[month, country]
        * market.exchange_rate[month, other_currency]
    )
    is_long = exposure > 0

    is_on_shares = has_kind_value(kind, "contract", "shares")
    strike = (
        np.ceil(20 + 200 * rng.draw_uniform("strike", instrument))
        * market.exchange_rate[0, country]
    )
    shares = np.where(is_on_shares & ~is_kind(kind, "warrant"), _SHARES_PER_OPTION, 1)
    contract_count = np.where(is_on_shares, np.ceil(local_amount / strike / shares), 1) * np.sign(
        exposure
    )
    # Simulate occasional filer errors of several orders of magnitude.
    notional = notional * np.where(
        rng.draw_bernoulli(0.002, "slip", fund, instrument, month), 1e7, 1
    )
    terms = {
        "NOTIONAL_AMOUNT": format_decimals(np.clip(notional, -1e16, 1e16)),
        "CURRENCY_PURCHASED_AMOUNT": format_decimals(np.where(is_long, local_amount, other_amount)),
        "DESC_CURRENCY_PURCHASED": take_cyclic(
            CURRENCIES, np.where(is_long, country, other_currency)
        ),
        "CURRENCY_SOLD_AMOUNT": format_decimals(np.where(is_long, other_amount, local_amount)),
        "DESC_CURRENCY_SOLD": take_cyclic(CURRENCIES, np.where(is_long, other_currency, country)),
        "PUT_OR_CALL": choose_where(
            (instrument % 2 == 0) | is_kind(kind, "warrant"), "Call", "Put"
        ),
        "WRITTEN_OR_PURCHASED": choose_where(is_long, "Purchased", "Written"),
        "SHARES_CNT": format_decimals(shares.astype(float), 1),
        "EXERCISE_PRICE": format_decimals(np.where(is_on_shares, strike, 1 + instrument % 16 / 4)),
        "side": choose_where(is_long, "Long", "Short"),
        **_build_counterparties(market, instrument),
        **_build_references(market, instrument),
    }
    balance = balance.copy()
    balance[is_derivative] = contract_count
    derivative_index = pa.array(np.cumsum(is_derivative) - 1, mask=~is_derivative)
    return balance, {name: column.take(derivative_index) for name, column in terms.items()}


def _build_counterparties(
    market: SimulatedMarket, instrument: NumpyArray
) -> dict[str, StringArray]:
    """Name a clearing house for exchange-traded contracts, and the issuing dealer for others."""
    is_cleared = is_kind(market.instruments.kind[instrument], *_EXCHANGE_TRADED_KINDS)
    dealer = market.instruments.issuer[instrument]
    clearing_house_lei = generate_leis(np.array([_CLEARING_HOUSE_ENTITY]))[0].as_py()
    return {
        "DERIVATIVE_COUNTERPARTY_NAME": choose_where(
            is_cleared, "Sample Clearing Corp", market.issuers.name.take(dealer)
        ),
        "DERIVATIVE_COUNTERPARTY_LEI": choose_where(
            is_cleared, clearing_house_lei, market.issuers.lei.take(dealer)
        ),
    }


def _build_references(market: SimulatedMarket, instrument: NumpyArray) -> dict[str, StringArray]:
    """Name the underlying: a company's issue for a warrant or credit swap, else an index."""
    kind = market.instruments.kind[instrument]
    index_names = [_REFERENCE_INDEXES.get(name) for name in INSTRUMENT_KINDS]
    index_ids = [name and "".join(word[0] for word in name.split()) for name in index_names]
    companies = np.flatnonzero(market.issuers.group == IssuerGroup.COMPANY)
    company = companies[market.rng.draw_integer(len(companies), "reference", instrument)]
    name = market.issuers.name.take(company)
    title = choose_where(is_kind(kind, "warrant"), " COMMON STOCK", " SR UNSECURED")
    return {
        "INDEX_NAME": take_cyclic(index_names, kind),
        "INDEX_IDENTIFIER": take_cyclic(index_ids, kind),
        "ISSUE_TITLE": choose_where(
            is_kind(kind, "warrant", "credit swap"), concat_strings(name, title)
        ),
        "reference_issuer": name,
        "reference_ticker": market.issuers.ticker.take(company),
    }
