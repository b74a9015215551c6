"""Simulate the market's history: issuers, interest rates, exchange rates and share prices."""

import numpy as np

from hermes_pipelines.sample.credit import simulate_credit
from hermes_pipelines.sample.issuers import generate_instruments, generate_issuers
from hermes_pipelines.sample.rng import KeyedRandom, NumpyArray
from hermes_pipelines.sample.vocabulary import COUNTRIES, CURRENCIES


class SimulatedMarket:
    """Time series with one row per month (from 0) and one column per country or issuer."""

    def __init__(
        self,
        rng: KeyedRandom,
        first_month: np.datetime64,
        month_count: int,
        position_count: int,
        has_credit_signal: bool,
    ) -> None:
        self.rng = rng
        self.first_month = first_month
        self.month_count = month_count
        self.issuers = generate_issuers(rng, position_count)
        self.instruments = generate_instruments(self.issuers)
        self.credit = simulate_credit(rng, self.issuers, month_count, has_credit_signal)

        currency = np.array([CURRENCIES.index(code) for code in CURRENCIES])
        base_rate = np.array([country.interest_rate for country in COUNTRIES])
        self.interest_rate = base_rate * self._simulate_random_walk("interest", currency, 0.015)
        self.exchange_rate = np.array([country.exchange_rate for country in COUNTRIES]) * np.where(
            currency == 0, 1, self._simulate_random_walk("exchange", currency, 0.015)
        )

        issuer = np.arange(len(self.issuers.group))
        self.stock_market = self._simulate_random_walk(
            "stock market", np.zeros(1, np.int64), 0.025, drift=0.008
        )
        self.share_growth = self.stock_market * self._simulate_random_walk("share", issuer, 0.05)
        self.share_growth *= np.where(self.credit.months_in_distress > 0, 0.2, 1)

    def get_month_start(self, month: NumpyArray) -> NumpyArray:
        return np.asarray(self.first_month + month, "datetime64[D]")

    def get_month_end(self, month: NumpyArray) -> NumpyArray:
        return self.get_month_start(month + 1) - 1

    def _simulate_random_walk(
        self, label: str, columns: NumpyArray, volatility: float, drift: float = 0
    ) -> NumpyArray:
        steps = self.rng.draw_logistic(label, np.arange(self.month_count)[:, None], columns)
        return np.asarray(np.exp(np.cumsum(drift + volatility * steps, axis=0)))
