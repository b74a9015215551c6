"""Render a position as an N-PORT `invstOrSec` element. Values must already be escaped."""

from hermes_pipelines.sample.instrument_kinds import (
    INSTRUMENT_KINDS,
    OPTION_CATEGORIES,
    InstrumentKind,
)
from hermes_pipelines.schemas import Row

_KINDS_BY_INDEX = list(INSTRUMENT_KINDS.values())
_DERIVATIVE_ELEMENTS = {"FWD": "fwdDeriv", "FUT": "futrDeriv", "SWP": "swapDeriv"}
_NESTED_CATEGORY = {"exchange": "FWD", "future": "FUT", "swap": "SWP"}

_IDENTITY_TEMPLATE = """<name>{ISSUER_NAME}</name>
        <lei>{ISSUER_LEI}</lei>
        <title>{ISSUER_TITLE}</title>
        <cusip>{ISSUER_CUSIP}</cusip>
        <identifiers>{identifiers}</identifiers>
        <balance>{BALANCE}</balance>
        <units>{UNIT}</units>{other_units}
        {currency}
        <valUSD>{CURRENCY_VALUE}</valUSD>
        <pctVal>{PERCENTAGE}</pctVal>"""
_HOLDING_TEMPLATE = f"""      <invstOrSec>
        {_IDENTITY_TEMPLATE}
        <payoffProfile>{{PAYOFF_PROFILE}}</payoffProfile>
        {{asset}}
        {{issuer}}
        <invCountry>{{INVESTMENT_COUNTRY}}</invCountry>
        <isRestrictedSec>{{IS_RESTRICTED_SECURITY}}</isRestrictedSec>
        <fairValLevel>{{FAIR_VALUE_LEVEL}}</fairValLevel>{{terms}}
        <securityLending>
          <isCashCollateral>N</isCashCollateral>
          <isNonCashCollateral>N</isNonCashCollateral>
          {{loan}}
        </securityLending>
      </invstOrSec>
"""
_IDENTIFIER_TEMPLATES = {
    "IDENTIFIER_ISIN": '<isin value="{}"/>',
    "IDENTIFIER_TICKER": '<ticker value="{}"/>',
    "OTHER_IDENTIFIER": '<other otherDesc="Internal" value="{}"/>',
}
_DEBT_TEMPLATE = """
        <debtSec>
          <maturityDt>{MATURITY_DATE}</maturityDt>
          <couponKind>{COUPON_TYPE}</couponKind>
          <annualizedRt>{ANNUALIZED_RATE}</annualizedRt>
          <isDefault>{IS_DEFAULT}</isDefault>
          <areIntrstPmntsInArrs>{ARE_ANY_INTEREST_PAYMENT}</areIntrstPmntsInArrs>
          <isPaidKind>{IS_ANY_PORTION_INTEREST_PAID}</isPaidKind>%s
        </debtSec>"""
_CONVERSION_TEMPLATE = """
          <isMandatoryConvrtbl>{IS_CONVTIBLE_MANDATORY}</isMandatoryConvrtbl>
          <isContngtConvrtbl>{IS_CONVTIBLE_CONTINGENT}</isContngtConvrtbl>
          <dbtSecRefInstruments><dbtSecRefInstrument>
            <name>{ISSUER_NAME}</name><title>COMMON STOCK</title><curCd>{CURRENCY_CODE}</curCd>
            <identifiers><other otherDesc="Internal" value="N/A"/></identifiers>
          </dbtSecRefInstrument></dbtSecRefInstruments>
          <currencyInfos><currencyInfo convRatio="12.5" curCd="{CURRENCY_CODE}"/></currencyInfos>
          <delta>N/A</delta>"""
_COUNTERPARTY_TEMPLATE = """
          <counterparties>
            <counterpartyName>{DERIVATIVE_COUNTERPARTY_NAME}</counterpartyName>
            <counterpartyLei>{DERIVATIVE_COUNTERPARTY_LEI}</counterpartyLei>
          </counterparties>"""
_INDEX_TEMPLATE = """<indexBasketInfo>
            <indexName>{INDEX_NAME}</indexName><indexIdentifier>{INDEX_IDENTIFIER}</indexIdentifier>
          </indexBasketInfo>"""
_ISSUE_TEMPLATE = """<otherRefInst>
            <issuerName>{reference_issuer}</issuerName><issueTitle>{ISSUE_TITLE}</issueTitle>
            <identifiers><ticker value="{reference_ticker}"/></identifiers>
          </otherRefInst>"""
_SWAP_FLAG = "<swapFlag>Y</swapFlag>"
_CONTRACT_TEMPLATES = {
    "exchange": """
          <amtCurSold>{CURRENCY_SOLD_AMOUNT}</amtCurSold><curSold>{DESC_CURRENCY_SOLD}</curSold>
          <amtCurPur>{CURRENCY_PURCHASED_AMOUNT}</amtCurPur>
          <curPur>{DESC_CURRENCY_PURCHASED}</curPur>
          <settlementDt>{MATURITY_DATE}</settlementDt>""",
    "future": """
          <payOffProf>{side}</payOffProf>
          <descRefInstrmnt>{reference}</descRefInstrmnt>
          <expDate>{MATURITY_DATE}</expDate>
          <notionalAmt>{NOTIONAL_AMOUNT}</notionalAmt><curCd>{CURRENCY_CODE}</curCd>""",
    "swap": f"""
          <descRefInstrmnt>{{reference}}</descRefInstrmnt>{_SWAP_FLAG}
          <otherRecDesc fixedOrFloating="Other">Return on the index</otherRecDesc>
          <fixedPmntDesc amount="0" curCd="{{CURRENCY_CODE}}" fixedOrFloating="Fixed" fixedRt="3"/>
          <terminationDt>{{MATURITY_DATE}}</terminationDt>
          <upfrontPmnt>0</upfrontPmnt><pmntCurCd>{{CURRENCY_CODE}}</pmntCurCd>
          <upfrontRcpt>0</upfrontRcpt><rcptCurCd>{{CURRENCY_CODE}}</rcptCurCd>
          <notionalAmt>{{NOTIONAL_AMOUNT}}</notionalAmt><curCd>{{CURRENCY_CODE}}</curCd>""",
    "other": """
          <terminationDt>{MATURITY_DATE}</terminationDt>
          <notionalAmts>
            <notionalAmt amt="{NOTIONAL_AMOUNT}" curCd="{CURRENCY_CODE}"/>
            <notionalAmt amt="{CURRENCY_SOLD_AMOUNT}" curCd="{DESC_CURRENCY_SOLD}"/>
          </notionalAmts>
          <delta>N/A</delta>""",
}
_OPTION_TEMPLATE = """
          <putOrCall>{PUT_OR_CALL}</putOrCall><writtenOrPur>{WRITTEN_OR_PURCHASED}</writtenOrPur>
          <descRefInstrmnt>%s</descRefInstrmnt>
          <shareNo>{SHARES_CNT}</shareNo>
          <exercisePrice>{EXERCISE_PRICE}</exercisePrice>
          <exercisePriceCurCd>{CURRENCY_CODE}</exercisePriceCurCd>
          <expDt>{MATURITY_DATE}</expDt>
          <delta>N/A</delta>"""


def render_holding(row: Row) -> str:
    kind = _KINDS_BY_INDEX[row["kind"]]
    fields = row | {
        "CURRENCY_VALUE": row["CURRENCY_VALUE"] or "N/A",
        "PERCENTAGE": row["PERCENTAGE"] or "N/A",
        "identifiers": "".join(
            element.format(row[name])
            for name, element in _IDENTIFIER_TEMPLATES.items()
            if row[name]
        ),
        "other_units": f"<descOthUnits>{units}</descOthUnits>"
        if (units := row["OTHER_UNIT_DESC"])
        else "",
        "currency": f'<currencyConditional curCd="{row["CURRENCY_CODE"]}" exchangeRt="{rate}"/>'
        if (rate := row["EXCHANGE_RATE"])
        else "<curCd>USD</curCd>",
        "loan": f'<loanByFundCondition isLoanByFund="Y" loanVal="{loan_value}"/>'
        if (loan_value := row["LOAN_VALUE"])
        else "<isLoanByFund>N</isLoanByFund>",
        "asset": _render_category("asset", row["ASSET_CAT"], row["OTHER_ASSET"]),
        "issuer": _render_category("issuer", row["ISSUER_TYPE"], row["OTHER_ISSUER"]),
    }
    terms = ""
    if kind.derivative:
        terms = _build_derivative_template(kind)
        reference_template = _ISSUE_TEMPLATE if row["ISSUE_TITLE"] else _INDEX_TEMPLATE
        fields["reference"] = reference_template.format_map(row)
    elif kind.coupon_kind:
        terms = _DEBT_TEMPLATE % (_CONVERSION_TEMPLATE if row["IS_CONVTIBLE_MANDATORY"] else "")
    fields["terms"] = terms.format_map(fields)
    return _HOLDING_TEMPLATE.format_map(fields)


def _render_category(prefix: str, code: str, description: str | None) -> str:
    if description:
        return f'<{prefix}Conditional {prefix}Cat="{code}" desc="{description}"/>'
    return f"<{prefix}Cat>{code}</{prefix}Cat>"


def _build_derivative_template(kind: InstrumentKind) -> str:
    category, contract = str(kind.derivative), str(kind.contract)
    attributes = f'derivCat="{category}"'
    if category in OPTION_CATEGORIES:
        element = "optionSwaptionWarrantDeriv"
        terms = _OPTION_TEMPLATE % (
            "{reference}" if contract == "shares" else _build_nested_template(contract)
        )
    elif category == "OTH":
        element, terms = "othDeriv", _CONTRACT_TEMPLATES[contract]
        attributes += ' othDesc="Variance"'
    else:
        element, terms = _DERIVATIVE_ELEMENTS[category], _CONTRACT_TEMPLATES[contract]
    return f"""
        <derivativeInfo><{element} {attributes}>{_COUNTERPARTY_TEMPLATE}{terms}
          <unrealizedAppr>{{CURRENCY_VALUE}}</unrealizedAppr>
        </{element}></derivativeInfo>"""


def _build_nested_template(contract: str) -> str:
    """Build a nested contract, which repeats holding elements such as `valUSD` as real ones do."""
    category = _NESTED_CATEGORY[contract]
    element, terms = (
        _DERIVATIVE_ELEMENTS[category],
        _CONTRACT_TEMPLATES[contract].replace(_SWAP_FLAG, ""),
    )
    return f"""<nestedDerivInfo><{element} derivCat="{category}">{_COUNTERPARTY_TEMPLATE}
          <derivAddlInfo>{_IDENTITY_TEMPLATE}{{asset}}{{issuer}}</derivAddlInfo>{terms}
          </{element}></nestedDerivInfo>"""
