"""Map each column to its XPath.

Paths use only the child axis, because options contain complete nested contracts.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import cast

import pyarrow as pa
from pygixml import XMLNode, XPathQuery

from hermes_pipelines.ingest.nport.delimited import parse_lines
from hermes_pipelines.ingest.nport.field_parsing import clean_values
from hermes_pipelines.ingest.nport.parsers import PLACEHOLDERS
from hermes_pipelines.schemas import BORROWING_ELEMENTS

_SEPARATOR = "\x1f"  # not a legal XML character
_WHITESPACE_TRANSLATION = bytes.maketrans(b"\t\r\n\x1e", b"   \n")

FILING_PATHS = {
    "form": "headerData/submissionType",
    "period_end_date": "formData/genInfo/repPdDate",
    "series_id": "formData/genInfo/seriesId",
    "series_lei": "formData/genInfo/seriesLei",
    "series_name": "formData/genInfo/seriesName",
    "cik": "formData/genInfo/regCik",
    "registrant": "formData/genInfo/regName",
    "net_assets": "formData/fundInfo/netAssets",
    "is_final": "formData/genInfo/isFinalFiling",
    "total_assets": "formData/fundInfo/totAssets",
    "total_liabilities": "formData/fundInfo/totLiabs",
    "cash_usd": "formData/fundInfo/cshNotRptdInCorD",
    "designated_index": "formData/fundInfo/varInfo/fundsDesignatedInfo/nameDesignatedIndex",
    "designated_index_id": "formData/fundInfo/varInfo/fundsDesignatedInfo/indexIdentifier",
    **{name: f"formData/fundInfo/{name}" for name in BORROWING_ELEMENTS},
}
HEADER_SERIES_ID_PATH = "headerData/filerInfo/seriesClassInfo/seriesId"
DATE_SIGNED_PATH = "formData/signature/*[contains(name(), 'dateSigned')]"

_COMMON_PATHS = {
    "issuer_name": "name",
    "issuer_lei": "lei",
    "title": "title",
    "cusip": "cusip",
    "isin": "identifiers/isin/@value",
    "ticker": "identifiers/ticker/@value",
    "balance": "balance",
    "units": "units",
    "currency": "curCd | currencyConditional/@curCd",
    "exchange_rate": "currencyConditional/@exchangeRt",
    "value_usd": "valUSD",
    "payoff_profile": "payoffProfile",
    "asset_type": "assetCat | assetConditional/@assetCat",
    "issuer_type": "issuerCat | issuerConditional/@issuerCat",
    "country": "invCountry",
    "fair_value_level": "fairValLevel",
    "other_id": "identifiers/other/@value",
    "filer_weight_pct": "pctVal",
    "is_restricted": "isRestrictedSec",
    "loan_value_usd": "securityLending/loanByFundCondition/@loanVal",
}
_DEBT_PATHS = {
    "maturity_date": "maturityDt",
    "coupon_kind": "couponKind",
    "coupon_pct": "annualizedRt",
    "is_default": "isDefault",
    "in_arrears": "areIntrstPmntsInArrs",
    "is_paid_in_kind": "isPaidKind",
    "converts_mandatorily": "isMandatoryConvrtbl",
    "converts_contingently": "isContngtConvrtbl",
}
_CONTRACT_PATHS = {
    "derivative_type": "@derivCat",
    "option_shares": "shareNo[not(../descRefInstrmnt/nestedDerivInfo)]",
    "exercise_price": "exercisePrice",
    "counterparty_name": "counterparties[1]/counterpartyName",
    "counterparty_lei": "counterparties[1]/counterpartyLei",
    "direction": "payOffProf | writtenOrPur",
    "put_or_call": "putOrCall",
    "expiry_date": "expDt | expDate | settlementDt | terminationDt",
}
_REFERENCE_PATHS = {
    "reference_index": "descRefInstrmnt/indexBasketInfo/indexName",
    "reference_issuer": "descRefInstrmnt/otherRefInst/issuerName",
    "reference_title": "descRefInstrmnt/otherRefInst/issueTitle",
}
_AMOUNT_PATHS = {
    "notional_amount": "notionalAmt | notionalAmts/notionalAmt[1]/@amt",
    # An option's `curCd` is the currency of its principal, which is not a notional.
    "notional_currency": "curCd[../notionalAmt] | notionalAmts/notionalAmt[1]/@curCd",
    "bought_amount": "amtCurPur",
    "bought_currency": "curPur",
    "sold_amount": "amtCurSold",
    "sold_currency": "curSold",
}
POSITION_PATHS = _COMMON_PATHS | _DEBT_PATHS | _CONTRACT_PATHS | _REFERENCE_PATHS | _AMOUNT_PATHS
_IDENTIFIER_TAGS = {"isin": "isin", "ticker": "ticker", "other_id": "other"}


class FieldExtractor:
    """Extracts several fields of an element in one XPath call, each followed by a separator."""

    def __init__(self, paths: Iterable[str]) -> None:
        parts = [f"{path}, '{_SEPARATOR}'" for path in paths]
        self.extract: Callable[[XMLNode], str] = XPathQuery(
            f"concat({', '.join(parts)})"
        ).evaluate_string
        self.empty_fields = _SEPARATOR * len(parts)

    def extract_values(self, element: XMLNode) -> list[str | None]:
        """Return each field with its whitespace normalized, or None if it is empty."""
        fields = self.extract(element).split(_SEPARATOR)[:-1]
        return [" ".join(field.split()) or None for field in fields]


_filing_fields = FieldExtractor(FILING_PATHS.values())
_common_fields = FieldExtractor(_COMMON_PATHS.values())
_debt_fields = FieldExtractor(_DEBT_PATHS.values())
_contract_fields = FieldExtractor(_CONTRACT_PATHS.values())
_reference_fields = FieldExtractor(_REFERENCE_PATHS.values())
_amount_fields = FieldExtractor(_AMOUNT_PATHS.values())
_NO_CONTRACT_FIELDS = "".join(
    extractor.empty_fields for extractor in (_contract_fields, _reference_fields, _amount_fields)
)
_IS_NOT_PLACEHOLDER = " and ".join(f"normalize-space() != '{text}'" for text in PLACEHOLDERS)
_NESTED_CONTRACTS = XPathQuery("descRefInstrmnt/nestedDerivInfo/*")
_HAS_AMOUNT = XPathQuery(
    "({})[{}]".format(
        " | ".join(path for column, path in _AMOUNT_PATHS.items() if column.endswith("amount")),
        _IS_NOT_PLACEHOLDER,
    )
)
_HAS_REFERENCE = XPathQuery(f"({' | '.join(_REFERENCE_PATHS.values())})[{_IS_NOT_PLACEHOLDER}]")
# A nested contract without a reference instrument is described by its own title, unless it is a
# currency contract, which its currency pair describes.
_nested_title_fields = FieldExtractor(["''", "''", "derivAddlInfo[not(../curPur)]/title"])


_compile_query = cache(XPathQuery)


def read_field(element: XMLNode, path: str) -> str:
    return str(_compile_query(f"normalize-space({path})").evaluate_string(element) or "")


def read_filing_fields(root: XMLNode) -> dict[str, str | None]:
    return dict(zip(FILING_PATHS, _filing_fields.extract_values(root), strict=True))


def read_position_columns(positions: Iterable[XMLNode]) -> pa.Table:
    """Return the columns of `POSITION_PATHS` as strings."""
    lines = (
        "\x1e".join(map(_serialize_position, positions)).encode().translate(_WHITESPACE_TRANSLATION)
    )
    columns = dict(zip(POSITION_PATHS, POSITION_PATHS, strict=True))
    return parse_lines(lines + b"\n", _SEPARATOR, [*POSITION_PATHS, "end of line"], columns)


def _serialize_position(position: XMLNode) -> str:
    debt, derivative = position.child("debtSec"), position.child("derivativeInfo")
    line = _common_fields.extract(position) + (
        _debt_fields.extract(debt) if debt else _debt_fields.empty_fields
    )
    contract = derivative and next(derivative.children(), None)
    if not contract:
        return line + _NO_CONTRACT_FIELDS
    nested_contracts = _list_nested_contracts(contract)
    return (
        line
        + _contract_fields.extract(contract)
        + _serialize_reference(contract, nested_contracts)
        + _amount_fields.extract(_find_contract_with_amounts(contract, nested_contracts))
    )


def _list_nested_contracts(contract: XMLNode) -> list[XMLNode]:
    """Return the chain of contracts that `contract` refers to, outermost first."""
    contracts = []
    while nested := _NESTED_CONTRACTS.evaluate_node_set(contract):
        contract = cast(XMLNode, nested[0].node)
        contracts.append(contract)
    return contracts


def _serialize_reference(contract: XMLNode, nested_contracts: list[XMLNode]) -> str:
    """Serialize the reference instrument at the end of the chain of nested contracts."""
    if not nested_contracts:
        return _reference_fields.extract(contract)
    has_reference = _HAS_REFERENCE.evaluate_boolean(nested_contracts[-1])
    extractor = _reference_fields if has_reference else _nested_title_fields
    return extractor.extract(nested_contracts[-1])


def _find_contract_with_amounts(contract: XMLNode, nested_contracts: list[XMLNode]) -> XMLNode:
    """Return `contract` or, for an option, its outermost nested contract with an amount."""
    if nested_contracts and contract.name == "optionSwaptionWarrantDeriv":
        return next(filter(_HAS_AMOUNT.evaluate_boolean, nested_contracts), contract)
    return contract


def drop_placeholder_identifiers(root: XMLNode) -> None:
    """Remove placeholder identifiers from positions that list several of one type."""
    for column, tag in _IDENTIFIER_TAGS.items():
        path = f"formData/invstOrSecs/invstOrSec/identifiers[{tag}[2]]/{tag}"
        if elements := [match.node for match in _compile_query(path).evaluate_node_set(root)]:
            cleaned_values = clean_values(
                column, [read_field(element, "@value") for element in elements]
            )
            for element, value in zip(elements, cleaned_values, strict=True):
                if value is None:
                    element.parent.remove_child(element)
