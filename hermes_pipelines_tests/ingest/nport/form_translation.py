"""Translate an XML filing into the SEC's data set, without any code of the product's readers."""

from itertools import count
from xml.etree import ElementTree

from hermes_pipelines_tests.ingest.nport.builders import write_zip

TENORS = {"3MON": "3Mon", "1YR": "1Yr", "5YR": "5Yr", "10YR": "10Yr", "30YR": "30Yr"}
CREDITORS = {
    "BORROWING": "BanksBorr",
    "CTRLD_COMPANIES": "CtrldComp",
    "OTHER_AFFILIA": "OthAffil",
    "OTHER": "Other",
}


def parse_paths(text):
    return dict(pair.split("=") for pair in text.split())


FUND_PATHS = parse_paths(
    """SERIES_NAME=genInfo/seriesName SERIES_ID=genInfo/seriesId SERIES_LEI=genInfo/seriesLei
    NET_ASSETS=fundInfo/netAssets TOTAL_ASSETS=fundInfo/totAssets
    TOTAL_LIABILITIES=fundInfo/totLiabs CASH_NOT_RPTD_IN_C_OR_D=fundInfo/cshNotRptdInCorD"""
)
for column, element_name in CREDITORS.items():
    FUND_PATHS[f"{column}_PAY_WITHIN_1YR"] = f"fundInfo/amtPayOneYr{element_name}"
    FUND_PATHS[f"{column}_PAY_AFTER_1YR"] = f"fundInfo/amtPayAftOneYr{element_name}"
for month in "123":
    for flow in ("sales", "reinvestment", "redemption"):
        FUND_PATHS[f"{flow.upper()}_FLOW_MON{month}"] = f"fundInfo/mon{month}Flow@{flow}"
RATE_PATHS = {"CURRENCY_CODE": "curCd"}
for column, tenor in TENORS.items():
    for grade, prefix in (("INVEST", ""), ("NONINVEST", "Non")):
        FUND_PATHS[f"CREDIT_SPREAD_{column}_{grade}"] = (
            f"fundInfo/creditSprdRisk{prefix}InvstGrade@period{tenor}"
        )
    for size in ("01", "100"):
        RATE_PATHS[f"INTRST_RATE_CHANGE_{column}_DV{size}"] = f"intrstRtRiskdv{size}@period{tenor}"

# Each table has its rank column, the path of the elements that become rows, and its columns' paths.
FILING_TABLES = {
    "SUBMISSION": (
        None,
        ".",
        parse_paths(
            """SUB_TYPE=headerData/submissionType FILING_DATE=formData/signature/dateSigned
            REPORT_DATE=formData/genInfo/repPdDate IS_LAST_FILING=formData/genInfo/isFinalFiling"""
        ),
    ),
    "REGISTRANT": (None, "formData/genInfo", parse_paths("CIK=regCik REGISTRANT_NAME=regName")),
    "FUND_REPORTED_INFO": (None, "formData", FUND_PATHS),
    "FUND_VAR_INFO": (
        None,
        ".//fundsDesignatedInfo",
        parse_paths(
            "DESIGNATED_INDEX_NAME=nameDesignatedIndex DESIGNATED_INDEX_IDENTIFIER=indexIdentifier"
        ),
    ),
    "INTEREST_RATE_RISK": ("INTEREST_RATE_RISK_ID", ".//curMetric", RATE_PATHS),
    "BORROWER": (
        "BORROWER_ID",
        ".//borrower",
        parse_paths("NAME=@name LEI=@lei AGGREGATE_VALUE=@aggrVal"),
    ),
    "MONTHLY_TOTAL_RETURN": (
        "MONTHLY_TOTAL_RETURN_ID",
        ".//monthlyTotReturn",
        {"CLASS_ID": "@classId"} | {f"MONTHLY_TOTAL_RETURN{n}": f"@rtn{n}" for n in "123"},
    ),
}
HOLDING_PATHS = parse_paths(
    """ISSUER_NAME=name ISSUER_LEI=lei ISSUER_TITLE=title ISSUER_CUSIP=cusip BALANCE=balance
    UNIT=units CURRENCY_CODE=curCd|currencyConditional@curCd CURRENCY_VALUE=valUSD
    EXCHANGE_RATE=currencyConditional@exchangeRt PERCENTAGE=pctVal PAYOFF_PROFILE=payoffProfile
    ASSET_CAT=assetCat|assetConditional@assetCat ISSUER_TYPE=issuerCat|issuerConditional@issuerCat
    INVESTMENT_COUNTRY=invCountry IS_RESTRICTED_SECURITY=isRestrictedSec
    FAIR_VALUE_LEVEL=fairValLevel DERIVATIVE_CAT=derivativeInfo/*@derivCat"""
)
NOTIONAL_PATHS = "NOTIONAL_AMOUNT=notionalAmt CURRENCY_CODE=curCd"
DETAIL_TABLES = {
    "DEBT_SECURITY": (
        None,
        "debtSec",
        """MATURITY_DATE=maturityDt COUPON_TYPE=couponKind ANNUALIZED_RATE=annualizedRt
        IS_DEFAULT=isDefault ARE_ANY_INTEREST_PAYMENT=areIntrstPmntsInArrs
        IS_ANY_PORTION_INTEREST_PAID=isPaidKind IS_CONVTIBLE_MANDATORY=isMandatoryConvrtbl
        IS_CONVTIBLE_CONTINGENT=isContngtConvrtbl""",
    ),
    "SECURITIES_LENDING": (None, "securityLending", "LOAN_VALUE=loanByFundCondition@loanVal"),
    "DERIVATIVE_COUNTERPARTY": (
        "DERIVATIVE_COUNTERPARTY_ID",
        "derivativeInfo/*/counterparties",
        "DERIVATIVE_COUNTERPARTY_NAME=counterpartyName DERIVATIVE_COUNTERPARTY_LEI=counterpartyLei",
    ),
    "FUT_FWD_NONFOREIGNCUR_CONTRACT": (
        None,
        "derivativeInfo/*[payOffProf]",
        f"PAYOFF_PROFILE=payOffProf EXPIRATION_DATE=expDate {NOTIONAL_PATHS}",
    ),
    "NONFOREIGN_EXCHANGE_SWAP": (
        None,
        "derivativeInfo/swapDeriv[terminationDt]",
        f"TERMINATION_DATE=terminationDt {NOTIONAL_PATHS}",
    ),
    "FWD_FOREIGNCUR_CONTRACT_SWAP": (
        None,
        "derivativeInfo/*[curSold]",
        """CURRENCY_SOLD_AMOUNT=amtCurSold DESC_CURRENCY_SOLD=curSold SETTLEMENT_DATE=settlementDt
        CURRENCY_PURCHASED_AMOUNT=amtCurPur DESC_CURRENCY_PURCHASED=curPur""",
    ),
    "SWAPTION_OPTION_WARNT_DERIV": (
        None,
        "derivativeInfo/optionSwaptionWarrantDeriv",
        """PUT_OR_CALL=putOrCall WRITTEN_OR_PURCHASED=writtenOrPur SHARES_CNT=shareNo
        EXERCISE_PRICE=exercisePrice EXPIRATION_DATE=expDt""",
    ),
    "OTHER_DERIV": (None, "derivativeInfo/othDeriv", "TERMINATION_DATE=terminationDt"),
    "OTHER_DERIV_NOTIONAL_AMOUNT": (
        "OTHER_DERIV_NOTIONAL_AMOUNT_ID",
        "derivativeInfo/othDeriv/notionalAmts/notionalAmt",
        "NOTIONAL_AMOUNT=@amt CURRENCY_CODE=@curCd",
    ),
    "DESC_REF_INDEX_BASKET": (
        None,
        "derivativeInfo/*/descRefInstrmnt/indexBasketInfo",
        "INDEX_NAME=indexName",
    ),
    "DESC_REF_OTHER": (
        "DESC_REF_OTHER_ID",
        "derivativeInfo/*/descRefInstrmnt/otherRefInst",
        "ISSUER_NAME=issuerName ISSUE_TITLE=issueTitle",
    ),
}
IDENTIFIER_COLUMNS = {
    "isin": "IDENTIFIER_ISIN",
    "ticker": "IDENTIFIER_TICKER",
    "other": "OTHER_IDENTIFIER",
}


def parse_filing(text):
    """Parse a filing or a full submission into a tree without namespaces."""
    root = ElementTree.fromstring(text.partition("</XML>")[0].rpartition("<XML>")[2].strip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def read_value(element, paths):
    """Return the first value among `paths`, each `path` or `path@attribute`, separated by `|`."""
    for path in paths.split("|"):
        element_path, _, attribute = path.partition("@")
        if (match := element.find(element_path or ".")) is not None:
            return (match.get(attribute) if attribute else match.text) or ""
    return ""


class TranslatedDataSet(dict):
    """Maps each table to its rows, header first."""

    def __init__(self, root, accession):
        self._ranks = count(1)
        for table, specification in FILING_TABLES.items():
            self._add_rows(table, {"ACCESSION_NUMBER": accession}, root, *specification)
        self["IDENTIFIERS"] = [["HOLDING_ID", "IDENTIFIERS_ID", *IDENTIFIER_COLUMNS.values()]]
        keys = {"ACCESSION_NUMBER": accession, "HOLDING_ID": 0}
        self["FUND_REPORTED_HOLDING"] = [[*keys, "UNUSED", *HOLDING_PATHS]]
        detail_tables = {
            table: (rank, path, parse_paths(paths))
            for table, (rank, path, paths) in DETAIL_TABLES.items()
        }
        for table, specification in detail_tables.items():
            self._add_rows(table, {"HOLDING_ID": 0}, ElementTree.Element("none"), *specification)
        for holding_id, position in enumerate(root.iter("invstOrSec"), 1):
            keys["HOLDING_ID"] = holding_id
            self._add_rows("FUND_REPORTED_HOLDING", keys, position, None, ".", HOLDING_PATHS)
            for table, specification in detail_tables.items():
                self._add_rows(table, {"HOLDING_ID": holding_id}, position, *specification)
            for item in position.iterfind("identifiers/*"):
                values = [item.get("value") * (item.tag == tag) for tag in IDENTIFIER_COLUMNS]
                self["IDENTIFIERS"].append([holding_id, next(self._ranks), *values])

    def _add_rows(self, table, keys, parent, rank_column, row_path, paths):
        rows = self.setdefault(table, [[*keys, rank_column or "UNUSED", *paths]])
        for element in parent.iterfind(row_path):
            values = [read_value(element, path) for path in paths.values()]
            rows.append([*keys.values(), next(self._ranks), *values])

    def write_archive(self, directory):
        files = {
            f"{table}.tsv": "".join("\t".join(map(str, row)) + "\n" for row in rows)
            for table, rows in self.items()
        }
        return write_zip(directory, files)
