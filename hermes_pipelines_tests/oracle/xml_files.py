"""Read N-PORT XML, standalone or embedded in a full EDGAR submission."""

import hashlib
import re
from datetime import date
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hermes_pipelines_tests.oracle.model import (
    Contract,
    CurrencyAmount,
    CurrencyContract,
    OptionContract,
    OracleFiling,
    OraclePosition,
    PositionDetails,
    parse_number,
    parse_text,
    resolve_fund_id,
)


def read_xml(path: Path) -> OracleFiling:
    content = path.read_bytes()
    start, end = content.index(b"<edgarSubmission"), content.index(b"</edgarSubmission>")
    root = ElementTree.fromstring(content[start:end] + b"</edgarSubmission>")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]

    header = dict(re.findall(r"^([A-Z ]+):\s+(\S+)", content[:start].decode(), re.MULTILINE))
    info = root.find("formData/genInfo")
    return OracleFiling(
        fund=resolve_fund_id(
            info.findtext("seriesId"), info.findtext("seriesLei"), info.findtext("regCik")
        ),
        report_date=_parse_date(info.findtext("repPdDate")),
        is_amendment=root.findtext("headerData/submissionType").endswith("/A"),
        filed_on=_parse_date(
            header.get("FILED AS OF DATE") or root.findtext("formData/signature/dateSigned")
        ),
        accession=header.get("ACCESSION NUMBER") or "",
        content_hash=hashlib.sha256(content).hexdigest(),
        is_xml=True,
        cik=info.findtext("regCik").strip().zfill(10),
        series_lei=parse_text(info.findtext("seriesLei")),
        name=parse_text(info.findtext("seriesName")),
        total_assets=parse_number(root.findtext("formData/fundInfo/totAssets")),
        securities=frozenset(
            (
                parse_text(holding.findtext("cusip")) or holding.findtext("title"),
                *(other.get("value") for other in holding.findall("identifiers/other")[:1]),
            )
            for holding in root.findall("formData/invstOrSecs/invstOrSec")
        ),
        net_assets=parse_number(root.findtext("formData/fundInfo/netAssets")),
        borrowings=sum(
            parse_number(element.text) or 0
            for element in root.findall("formData/fundInfo/*")
            if element.tag.startswith("amtPay")
        ),
        flows=tuple(
            (parse_number(flow.get("sales")), parse_number(flow.get("redemption")))
            for month in (1, 2, 3)
            for flow in root.findall(f"formData/fundInfo/mon{month}Flow")
        ),
        reinvestments=tuple(
            parse_number(flow.get("reinvestment"))
            for month in (1, 2, 3)
            for flow in root.findall(f"formData/fundInfo/mon{month}Flow")
        ),
        returns={
            element.get("classId"): tuple(
                parse_number(element.get(f"rtn{month}")) for month in (1, 2, 3)
            )
            for element in root.findall("formData/fundInfo/returnInfo/monthlyTotReturns/*")
        },
        is_final=info.findtext("isFinalFiling") == "Y",
        positions=[
            _parse_position(holding) for holding in root.findall("formData/invstOrSecs/invstOrSec")
        ],
    )


def _parse_position(holding: Element) -> OraclePosition:
    def read_field(name: str, conditional: str) -> str | None:
        conditional_element = holding.find(conditional)
        return parse_text(
            holding.findtext(name) if conditional_element is None else conditional_element.get(name)
        )

    currency_element = holding.find("currencyConditional")
    derivative = holding.find("derivativeInfo/*")
    loan = holding.find("securityLending/loanByFundCondition")
    flags = holding.findtext("debtSec/isDefault"), holding.findtext("debtSec/areIntrstPmntsInArrs")
    return OraclePosition(
        asset_type=read_field("assetCat", "assetConditional"),
        issuer_type=read_field("issuerCat", "issuerConditional"),
        units=parse_text(holding.findtext("units")),
        balance=parse_number(holding.findtext("balance")),
        currency=read_field("curCd", "currencyConditional"),
        exchange_rate=None
        if currency_element is None
        else parse_number(currency_element.get("exchangeRt")),
        value=parse_number(holding.findtext("valUSD")),
        is_derivative=derivative is not None,
        contract=_parse_contract(derivative),
        maturity=_parse_date(holding.findtext("debtSec/maturityDt")),
        coupon=parse_number(holding.findtext("debtSec/annualizedRt")),
        distressed="Y" in flags,
        details=PositionDetails(
            cusip=parse_text(holding.findtext("cusip")),
            issuer_name=parse_text(holding.findtext("name")),
            issuer_lei=parse_text(holding.findtext("lei")),
            country=parse_text(holding.findtext("invCountry")),
            fair_value_level=parse_text(holding.findtext("fairValLevel")),
            is_restricted=holding.findtext("isRestrictedSec") == "Y",
            loan_value=None if loan is None else parse_number(loan.get("loanVal")),
            counterparty_name=parse_text(holding.findtext(".//counterpartyName")),
            counterparty_lei=parse_text(holding.findtext(".//counterpartyLei")),
        ),
    )


def _parse_contract(derivative: Element | None) -> Contract:
    def parse_money(amount_tag: str, currency_tag: str) -> CurrencyAmount:
        return CurrencyAmount(
            parse_number(derivative.findtext(amount_tag)),
            parse_text(derivative.findtext(currency_tag)),
        )

    if derivative is None:
        return None
    if derivative.tag == "optionSwaptionWarrantDeriv":
        return OptionContract(
            shares=parse_number(derivative.findtext("shareNo")),
            exercise_price=parse_number(derivative.findtext("exercisePrice")),
            nested=_parse_contract(derivative.find("descRefInstrmnt/nestedDerivInfo/*")),
        )
    if derivative.tag == "othDeriv":
        first_amount = derivative.find("notionalAmts/notionalAmt")
        return CurrencyAmount(
            parse_number(first_amount.get("amt")), parse_text(first_amount.get("curCd"))
        )
    if derivative.find("curPur") is not None:
        return CurrencyContract(
            bought=parse_money("amtCurPur", "curPur"), sold=parse_money("amtCurSold", "curSold")
        )
    return parse_money("notionalAmt", "curCd")


def _parse_date(raw: str | None) -> date | None:
    return None if parse_text(raw) is None else date.fromisoformat(raw.strip())
