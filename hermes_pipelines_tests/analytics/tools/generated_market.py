"""Generate filings with amendments, parts, shorts, splits, new CUSIPs and missing rates."""

import random
from datetime import date

from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.analytics.tools.harness import build_security
from hermes_pipelines_tests.ingest.nport.builders import build_contract_xml, build_elements
from hermes_pipelines_tests.oracle.funds import OracleMarket
from hermes_pipelines_tests.oracle.rules import select_effective_filings, set_notionals
from hermes_pipelines_tests.pipeline_harness import build_currency_xml, build_derivative

PERIODS = (date(2025, 6, 30), date(2025, 9, 30), date(2025, 12, 31))
_STOCK_COUNT, _BOND_COUNT = 16, 8
_SPLIT_FACTORS = {0: 10, 1: 2, 2: 0.125}
_RENAMED_STOCKS, _CRASHED_STOCK = (2, 3), 4
_HELD_FUNDS = {7: (1, 4, 8), 8: (2, 7)}
_STOCK_FUNDS, _BOND_FUNDS, _MUNICIPAL_FUND = (1, 2, 3, 6, 9, 10), (4, 5, 6), 5
_PERIOD_INDICES = {9: (0, 2), 10: (2,)}


def get_stock_cusip(index, is_renamed=False):
    return f"{index + 10}000A{2 if is_renamed and index in _RENAMED_STOCKS else 1}01"


def get_bond_cusip(index):
    return f"{index + 10}000BAA1"


def build_lei(number):
    return f"5493000000000000{number:02}00"


class MarketGenerator:
    def __init__(self, harness, seed):
        self._harness, self._random = harness, random.Random(seed)
        self._prices = [
            [100 * self._random.uniform(0.93, 1.07) for _ in range(_STOCK_COUNT)] for _ in PERIODS
        ]
        self._prices[-1][_CRASHED_STOCK] /= 2
        self.paths = [
            path
            for fund in range(1, 11)
            for index in _PERIOD_INDICES.get(fund, range(len(PERIODS)))
            for path in self._write_report(fund, index)
        ]

    def build_oracle(self):
        filings = select_effective_filings(oracle.read_filings(self.paths))
        set_notionals(filings)
        return OracleMarket(
            filings,
            {(get_stock_cusip(i, True), PERIODS[-1]): f for i, f in _SPLIT_FACTORS.items()},
            {get_stock_cusip(index): get_stock_cusip(index, True) for index in _RENAMED_STOCKS},
        )

    def _write_report(self, fund, period_index):
        positions = [
            *(self._build_stocks(fund, period_index) if fund in _STOCK_FUNDS else ()),
            *(self._build_bonds(fund, period_index) if fund in _BOND_FUNDS else ()),
            *self._build_fund_shares(fund),
            *self._build_derivatives(),
        ]
        figures = build_elements(totAssets=1e9, amtPayOneYrBanksBorr=fund % 3 * 1e5)
        for month in (1, 2, 3):
            sales = "N/A" if self._random.random() < 0.1 else self._random.randint(0, 10**6)
            redemption = self._random.randint(0, 10**6) * (-1) ** fund
            figures += (
                f'<mon{month}Flow sales="{sales}" reinvestment="5" redemption="{redemption}"/>'
            )
        if fund == 1:  # an original with too few positions, and its amendment
            versions = [(positions[:-4], "NPORT-P"), (positions, "NPORT-P/A")]
        elif fund == 4:  # two parts
            versions = [(positions[::2], "NPORT-P"), (positions[1::2], "NPORT-P")]
        else:
            versions = [(positions, "NPORT-P")]
        for part, form in versions:
            path = self._harness.write_filing(
                *part,
                fund=fund,
                on=PERIODS[period_index],
                net_assets=9e6 if fund == 10 else 2e7 + fund * 1e6,
                signed="2026-02-01",
                form=form,
                seriesName=f"Fund {fund}",
                seriesLei=build_lei(fund),
            )
            path.write_text(path.read_text().replace("</fundInfo>", f"{figures}</fundInfo>"))
            yield path

    def _build_stocks(self, fund, period_index):
        is_last = period_index == len(PERIODS) - 1
        growth = {2: 2.5, 3: 0.7}.get(fund, 1) ** period_index
        for index in range(_STOCK_COUNT):
            if index > _CRASHED_STOCK and self._random.random() < 0.25:
                continue
            factor = _SPLIT_FACTORS.get(index, 1) if is_last else 1
            trade = self._random.choice([1, 1, self._random.uniform(0.97, 1.03)])
            if index in _RENAMED_STOCKS and index not in _SPLIT_FACTORS:
                trade = 1
            balance = round(800 * (fund + index) * growth * trade * factor)
            price, is_short = self._prices[period_index][index] / factor, index == 5
            for lot in (balance // 3, balance - balance // 3) if index % 4 == 0 else (balance,):
                yield build_security(
                    f"Company {index}, Inc." if fund % 2 else f"COMPANY {index} INC",
                    round(lot * price * (-1 if is_short else 1), 2),
                    get_stock_cusip(index, is_last),
                    lei=build_lei(20 + index) if index < 5 and fund != 3 else "N/A",
                    balance=-lot if is_short and fund % 2 else lot,
                    invCountry=("US", "GB", "JP")[index % 3],
                    fairValLevel=3 if index == 6 else 1,
                    isRestrictedSec="Y" if index == 7 else "N",
                    extra='<securityLending><loanByFundCondition isLoanByFund="Y" loanVal="70"/>'
                    "</securityLending>" * (index == 8),
                )

    def _build_bonds(self, fund, period_index):
        for index in range(_BOND_COUNT):
            maturity = date(2025, 11, 15) if index == 0 else date(2030 + index, 1, 1)
            if maturity < PERIODS[period_index] or (index > 1 and self._random.random() < 0.2):
                continue
            balance, rate = self._random.choice([2e6, 2e6, 3e6]), 0.9 if index == 1 else 1
            yield build_security(
                f"Company {index} Inc",
                round(balance * self._random.uniform(0.95, 1) / rate, 2),
                get_bond_cusip(index),
                lei=build_lei(20 + index) if index < 5 else "N/A",
                asset="DBT",
                balance=balance,
                units="PA",
                issuerCat="MUN" if fund == _MUNICIPAL_FUND else "CORP",
                curCd="USD" if rate == 1 else None,
                extra=build_currency_xml("EUR", rate) * (rate != 1)
                + f"<debtSec><maturityDt>{maturity}</maturityDt></debtSec>",
            )

    def _build_fund_shares(self, fund):
        for held_fund in _HELD_FUNDS.get(fund, ()):
            balance = self._random.randint(300_000, 600_000)
            cusip, lei = f"9{held_fund}000F101", build_lei(held_fund)
            yield build_security(
                f"Fund {held_fund}", 10 * balance, cusip, lei, balance=balance, issuerCat="RF"
            )
        balance = self._random.randint(1000, 9000)
        yield build_security("Cash Trust", balance, "99000C101", asset="STIV", balance=balance)

    def _build_derivatives(self):
        for index, (bought, sold) in enumerate((("USD", "EUR"), ("EUR", "USD"), ("TRY", "EUR"))):
            name, lei = self._random.choice(
                [("Bank A", build_lei(90)), ("Bank A NA", build_lei(90)), ("Bank, B.", "N/A")]
            )
            contract = build_contract_xml(
                "fwdDeriv",
                "FWD",
                counterparties=build_elements(counterpartyName=name, counterpartyLei=lei),
                amtCurSold=-self._random.randint(10**5, 10**6),
                curSold=sold,
                amtCurPur=self._random.randint(10**5, 10**6),
                curPur=bought,
            )
            value = self._random.randint(-999, 999)
            yield build_derivative(
                contract, "DFE", value, title=f"Forward {index}", cusip="N/A", identifiers=""
            )
