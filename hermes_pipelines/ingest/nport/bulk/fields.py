"""Map the SEC's column names to the lake's, for each table of the data set.

The first column listed for a table is its key. Unlisted columns are not read. A suffix such as
`.2` on a field of a repeating group is the index of its month or tenor.
"""

from hermes_pipelines.ingest.nport.groups import MONTH_NUMBERS
from hermes_pipelines.schemas import BORROWING_ELEMENTS

_TENORS = ("3MON", "1YR", "5YR", "10YR", "30YR")
_BORROWING_COLUMNS = [
    f"{creditor}_PAY_{term}_1YR"
    for term in ("WITHIN", "AFTER")
    for creditor in ("BORROWING", "CTRLD_COMPANIES", "OTHER_AFFILIA", "OTHER")
]


def _map_slots(slots: tuple[object, ...], **templates: str) -> dict[str, str]:
    """Map one column per field in `templates` and per month or tenor in `slots`."""
    return {
        template.format(slot): f"{field}.{slot_index}"
        for slot_index, slot in enumerate(slots)
        for field, template in templates.items()
    }


FILING_TABLES = {
    "SUBMISSION": {
        "ACCESSION_NUMBER": "accession",
        "SUB_TYPE": "submission_type",
        "FILING_DATE": "filed_on",
        "REPORT_DATE": "period_end_date",
    },
    "REGISTRANT": {"ACCESSION_NUMBER": "accession", "CIK": "cik", "REGISTRANT_NAME": "registrant"},
    "FUND_REPORTED_INFO": {
        "ACCESSION_NUMBER": "accession",
        "SERIES_ID": "series_id",
        "SERIES_LEI": "series_lei",
        "SERIES_NAME": "series_name",
        "NET_ASSETS": "net_assets",
    },
}

HOLDING_TABLE = "FUND_REPORTED_HOLDING"
HOLDING_COLUMNS = {
    "ACCESSION_NUMBER": "accession",
    "HOLDING_ID": "holding_id",
    "ISSUER_NAME": "issuer_name",
    "ISSUER_LEI": "issuer_lei",
    "ISSUER_TITLE": "title",
    "ISSUER_CUSIP": "cusip",
    "BALANCE": "balance",
    "UNIT": "units",
    "CURRENCY_CODE": "currency",
    "CURRENCY_VALUE": "value_usd",
    "EXCHANGE_RATE": "exchange_rate",
    "PAYOFF_PROFILE": "payoff_profile",
    "ASSET_CAT": "asset_type",
    "ISSUER_TYPE": "issuer_type",
    "INVESTMENT_COUNTRY": "country",
    "FAIR_VALUE_LEVEL": "fair_value_level",
    "DERIVATIVE_CAT": "derivative_type",
}

_NOTIONAL_COLUMNS = {
    "HOLDING_ID": "holding_id",
    "NOTIONAL_AMOUNT": "notional_amount",
    "CURRENCY_CODE": "notional_currency",
}
DETAIL_TABLES = {
    "IDENTIFIERS": {
        "HOLDING_ID": "holding_id",
        "IDENTIFIERS_ID": "rank",
        "IDENTIFIER_ISIN": "isin",
        "IDENTIFIER_TICKER": "ticker",
    },
    "DEBT_SECURITY": {
        "HOLDING_ID": "holding_id",
        "MATURITY_DATE": "maturity_date",
        "COUPON_TYPE": "coupon_kind",
        "ANNUALIZED_RATE": "coupon_pct",
        "IS_DEFAULT": "is_default",
        "ARE_ANY_INTEREST_PAYMENT": "in_arrears",
        "IS_ANY_PORTION_INTEREST_PAID": "is_paid_in_kind",
        "IS_CONVTIBLE_MANDATORY": "converts_mandatorily",
        "IS_CONVTIBLE_CONTINGENT": "converts_contingently",
    },
    "FUT_FWD_NONFOREIGNCUR_CONTRACT": _NOTIONAL_COLUMNS,
    "NONFOREIGN_EXCHANGE_SWAP": _NOTIONAL_COLUMNS,
    "OTHER_DERIV_NOTIONAL_AMOUNT": _NOTIONAL_COLUMNS | {"OTHER_DERIV_NOTIONAL_AMOUNT_ID": "rank"},
    "FWD_FOREIGNCUR_CONTRACT_SWAP": {
        "HOLDING_ID": "holding_id",
        "CURRENCY_PURCHASED_AMOUNT": "bought_amount",
        "DESC_CURRENCY_PURCHASED": "bought_currency",
        "CURRENCY_SOLD_AMOUNT": "sold_amount",
        "DESC_CURRENCY_SOLD": "sold_currency",
    },
    "SWAPTION_OPTION_WARNT_DERIV": {
        "HOLDING_ID": "holding_id",
        "SHARES_CNT": "option_shares",
        "EXERCISE_PRICE": "exercise_price",
    },
}
"""One row per holding, or several if there is a `rank`; the lowest rank was listed first."""

OPTIONAL_FILING_TABLES = {
    "FUND_VAR_INFO": {
        "ACCESSION_NUMBER": "accession",
        "DESIGNATED_INDEX_NAME": "designated_index",
        "DESIGNATED_INDEX_IDENTIFIER": "designated_index_id",
    }
}
GROUP_TABLES = {
    "MONTHLY_TOTAL_RETURN": {
        "ACCESSION_NUMBER": "accession",
        "MONTHLY_TOTAL_RETURN_ID": "rank",
        "CLASS_ID": "class_id",
        **_map_slots(MONTH_NUMBERS, return_pct="MONTHLY_TOTAL_RETURN{}"),
    },
    "INTEREST_RATE_RISK": {
        "ACCESSION_NUMBER": "accession",
        "INTEREST_RATE_RISK_ID": "rank",
        "CURRENCY_CODE": "currency",
        **_map_slots(
            _TENORS, dv01_usd="INTRST_RATE_CHANGE_{}_DV01", dv100_usd="INTRST_RATE_CHANGE_{}_DV100"
        ),
    },
    "BORROWER": {
        "ACCESSION_NUMBER": "accession",
        "BORROWER_ID": "rank",
        "NAME": "name",
        "LEI": "lei",
        "AGGREGATE_VALUE": "value_usd",
    },
}
"""Any number of rows per filing."""

GROUP_SOURCES = {
    "monthly_returns": ("MONTHLY_TOTAL_RETURN", len(MONTH_NUMBERS)),
    "monthly_flows": ("FUND_REPORTED_INFO", len(MONTH_NUMBERS)),
    "interest_rate_risk": ("INTEREST_RATE_RISK", len(_TENORS)),
    "credit_spread_risk": ("FUND_REPORTED_INFO", len(_TENORS)),
    "borrowers": ("BORROWER", 1),
}
"""The table of each repeating group, and the number of entries in each of its rows."""

OPTIONAL_DETAIL_TABLES = {
    "OTHER_DERIV": {"HOLDING_ID": "holding_id", "TERMINATION_DATE": "expiry_date"},
    "SECURITIES_LENDING": {"HOLDING_ID": "holding_id", "LOAN_VALUE": "loan_value_usd"},
    "DERIVATIVE_COUNTERPARTY": {
        "HOLDING_ID": "holding_id",
        "DERIVATIVE_COUNTERPARTY_ID": "rank",
        "DERIVATIVE_COUNTERPARTY_NAME": "counterparty_name",
        "DERIVATIVE_COUNTERPARTY_LEI": "counterparty_lei",
    },
    "DESC_REF_INDEX_BASKET": {"HOLDING_ID": "holding_id", "INDEX_NAME": "reference_index"},
    "DESC_REF_OTHER": {
        "HOLDING_ID": "holding_id",
        "DESC_REF_OTHER_ID": "rank",
        "ISSUER_NAME": "reference_issuer",
        "ISSUE_TITLE": "reference_title",
    },
}

OPTIONAL_COLUMNS = {
    "SUBMISSION": {"IS_LAST_FILING": "is_final"},
    "FUND_REPORTED_INFO": {
        "TOTAL_ASSETS": "total_assets",
        "TOTAL_LIABILITIES": "total_liabilities",
        "CASH_NOT_RPTD_IN_C_OR_D": "cash_usd",
        **dict(zip(_BORROWING_COLUMNS, BORROWING_ELEMENTS, strict=True)),
        **_map_slots(
            MONTH_NUMBERS,
            sales_usd="SALES_FLOW_MON{}",
            reinvestment_usd="REINVESTMENT_FLOW_MON{}",
            redemptions_usd="REDEMPTION_FLOW_MON{}",
        ),
        **_map_slots(
            _TENORS,
            investment_grade_usd="CREDIT_SPREAD_{}_INVEST",
            non_investment_grade_usd="CREDIT_SPREAD_{}_NONINVEST",
        ),
    },
    HOLDING_TABLE: {"PERCENTAGE": "filer_weight_pct", "IS_RESTRICTED_SECURITY": "is_restricted"},
    "IDENTIFIERS": {"OTHER_IDENTIFIER": "other_id"},
    "FUT_FWD_NONFOREIGNCUR_CONTRACT": {
        "PAYOFF_PROFILE": "direction",
        "EXPIRATION_DATE": "expiry_date",
    },
    "NONFOREIGN_EXCHANGE_SWAP": {"TERMINATION_DATE": "expiry_date"},
    "FWD_FOREIGNCUR_CONTRACT_SWAP": {"SETTLEMENT_DATE": "expiry_date"},
    "SWAPTION_OPTION_WARNT_DERIV": {
        "WRITTEN_OR_PURCHASED": "direction",
        "PUT_OR_CALL": "put_or_call",
        "EXPIRATION_DATE": "expiry_date",
    },
}
"""Columns of required tables that are read if present."""
