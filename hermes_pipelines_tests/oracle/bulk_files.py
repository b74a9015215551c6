"""Read the SEC's quarterly data set."""

import csv
import hashlib
import io
import time
import zipfile
from datetime import date
from functools import cache
from pathlib import Path

from hermes_pipelines_tests.oracle.model import (
    Contract,
    CurrencyAmount,
    CurrencyContract,
    OptionContract,
    OracleFiling,
    OraclePosition,
    parse_number,
    parse_text,
    resolve_fund_id,
)


def read_table(path: Path, table: str) -> list[dict[str, str]]:
    with zipfile.ZipFile(path) as archive, archive.open(f"{table}.tsv") as member:
        lines = io.TextIOWrapper(member, encoding="utf-8", newline="")
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def read_zip(path: Path) -> list[OracleFiling]:
    registrants = {row["ACCESSION_NUMBER"]: row for row in read_table(path, "REGISTRANT")}
    funds = {row["ACCESSION_NUMBER"]: row for row in read_table(path, "FUND_REPORTED_INFO")}
    content_hash = hashlib.sha256(path.read_bytes()).hexdigest()
    filings = {}
    for submission in read_table(path, "SUBMISSION"):
        accession = submission["ACCESSION_NUMBER"]
        fund = funds[accession]
        filings[accession] = OracleFiling(
            fund=resolve_fund_id(
                fund["SERIES_ID"], fund["SERIES_LEI"], registrants[accession]["CIK"]
            ),
            report_date=_parse_date(submission["REPORT_DATE"]),
            is_amendment=submission["SUB_TYPE"].endswith("/A"),
            filed_on=_parse_date(submission["FILING_DATE"]),
            accession=accession,
            content_hash=content_hash,
            is_xml=False,
            cik=registrants[accession]["CIK"].strip().zfill(10),
            series_lei=parse_text(fund["SERIES_LEI"]),
            name=parse_text(fund["SERIES_NAME"]),
            total_assets=parse_number(fund.get("TOTAL_ASSETS")),
            net_assets=parse_number(fund["NET_ASSETS"]),
            is_final=submission.get("IS_LAST_FILING") == "Y",
        )

    debts = {row["HOLDING_ID"]: row for row in read_table(path, "DEBT_SECURITY")}
    contracts = _read_contracts(path)
    other_ids = {
        row["HOLDING_ID"]: [other_id]
        for row in reversed(read_table(path, "IDENTIFIERS"))
        if (other_id := parse_text(row["OTHER_IDENTIFIER"]))
    }
    securities = {accession: set() for accession in filings}
    for holding in read_table(path, "FUND_REPORTED_HOLDING"):
        debt = debts.get(holding["HOLDING_ID"], {})
        position = OraclePosition(
            asset_type=holding["ASSET_CAT"],
            issuer_type=holding["ISSUER_TYPE"],
            units=holding["UNIT"],
            balance=parse_number(holding["BALANCE"]),
            currency=parse_text(holding["CURRENCY_CODE"]),
            exchange_rate=parse_number(holding["EXCHANGE_RATE"]),
            value=parse_number(holding["CURRENCY_VALUE"]),
            is_derivative=parse_text(holding["DERIVATIVE_CAT"]) is not None,
            contract=contracts.get(holding["HOLDING_ID"]),
            maturity=_parse_date(debt.get("MATURITY_DATE")),
            coupon=parse_number(debt.get("ANNUALIZED_RATE")),
            distressed="Y" in (debt.get("IS_DEFAULT"), debt.get("ARE_ANY_INTEREST_PAYMENT")),
        )
        filings[holding["ACCESSION_NUMBER"]].positions.append(position)
        identifier = parse_text(holding["ISSUER_CUSIP"]) or holding["ISSUER_TITLE"]
        securities[holding["ACCESSION_NUMBER"]].add(
            (identifier, *other_ids.get(holding["HOLDING_ID"], ()))
        )
    for accession, filing in filings.items():
        filing.securities = frozenset(securities[accession])
    return list(filings.values())


def _read_contracts(path: Path) -> dict[str, Contract]:
    def parse_money(
        row: dict[str, str], amount_column="NOTIONAL_AMOUNT", currency_column="CURRENCY_CODE"
    ) -> CurrencyAmount:
        return CurrencyAmount(parse_number(row[amount_column]), parse_text(row[currency_column]))

    contracts = {}
    for table in ("FUT_FWD_NONFOREIGNCUR_CONTRACT", "NONFOREIGN_EXCHANGE_SWAP"):
        for row in read_table(path, table):
            contracts[row["HOLDING_ID"]] = parse_money(row)
    for row in read_table(path, "FWD_FOREIGNCUR_CONTRACT_SWAP"):
        contracts[row["HOLDING_ID"]] = CurrencyContract(
            bought=parse_money(row, "CURRENCY_PURCHASED_AMOUNT", "DESC_CURRENCY_PURCHASED"),
            sold=parse_money(row, "CURRENCY_SOLD_AMOUNT", "DESC_CURRENCY_SOLD"),
        )
    for row in read_table(path, "SWAPTION_OPTION_WARNT_DERIV"):
        contracts[row["HOLDING_ID"]] = OptionContract(
            shares=parse_number(row["SHARES_CNT"]),
            exercise_price=parse_number(row["EXERCISE_PRICE"]),
        )
    amounts = read_table(path, "OTHER_DERIV_NOTIONAL_AMOUNT")
    for row in sorted(amounts, key=lambda row: int(row["OTHER_DERIV_NOTIONAL_AMOUNT_ID"])):
        contracts.setdefault(row["HOLDING_ID"], parse_money(row))
    return contracts


@cache
def _parse_date(raw: str | None) -> date | None:
    return None if parse_text(raw) is None else date(*time.strptime(raw, "%d-%b-%Y")[:3])
