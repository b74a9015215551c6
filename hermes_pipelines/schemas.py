"""Schemas of the lake tables and the payload envelope. Imports no heavy dependency."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Row = dict[str, Any]

ColumnKind = Literal[
    "text", "texts", "records", "date", "flag", "count", "number", "usd", "fraction", "percent"
]
"""The logical type of a column. A `fraction` of 0.05 and a `percent` of 5 both mean 5%."""

SAMPLE_DATA_LABEL = "Hermes sample data"
"""Prefix of every generated registrant name, and the title row of generated market files."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: ColumnKind
    meaning: str
    sources: tuple[str, ...] = ()
    """Upstream columns as `table.column`, which define column lineage."""
    nullable: bool = True
    fields: tuple["Column", ...] = ()
    """The fields of each struct in a `records` column, which is a list of structs."""

    def to_arrow_type(self) -> "pa.DataType":
        import pyarrow as pa

        if self.kind == "records":
            return pa.list_(pa.struct((item.name, item.to_arrow_type()) for item in self.fields))
        arrow_types = {
            "text": pa.string(),
            "texts": pa.list_(pa.string()),
            "date": pa.date32(),
            "flag": pa.bool_(),
            "count": pa.int64(),
        }
        return arrow_types.get(self.kind, pa.float64())


@dataclass(frozen=True)
class Table:
    name: str
    grain: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    """The columns that form the unique key."""

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def to_arrow_schema(self) -> "pa.Schema":
        import pyarrow as pa

        return pa.schema((column.name, column.to_arrow_type()) for column in self)


def _build_nport_column(name: str, kind: ColumnKind, meaning: str, *source_fields: str) -> Column:
    return Column(
        name, kind, meaning, tuple(f"nport.{source_field}" for source_field in source_fields)
    )


def _build_group_column(name: str, meaning: str, source_field: str, *fields: Column) -> Column:
    return Column(name, "records", meaning, (f"nport.{source_field}",), fields=fields)


TENORS = ("3m", "1y", "5y", "10y", "30y")
"""The maturities at which a fund reports its interest rate and credit spread risk."""

BORROWING_ELEMENTS = tuple(
    f"amtPay{term}{creditor}"
    for term in ("OneYr", "AftOneYr")
    for creditor in ("BanksBorr", "CtrldComp", "OthAffil", "Other")
)
"""The XML elements of the eight amounts payable in Item B.2.c."""

_MONTH_FIELD = Column("month", "date", "Last day of the month; the third is `period_end_date`")
_TENOR_FIELD = Column("tenor", "text", ", ".join(TENORS))
_FILING_KEY_COLUMN = _build_nport_column(
    "filing_key",
    "count",
    "Names one fund's filing in one loaded file",
    *("seriesId", "seriesLei", "regCik", "repPdDate"),
)
_PERIOD_COLUMN = _build_nport_column(
    "period_end_date", "date", "Last day of the month reported on", "repPdDate"
)

FILINGS = Table(
    "filings",
    "one row per filing in a loaded file",
    (
        _FILING_KEY_COLUMN,
        _build_nport_column("source_id", "text", "Content hash of the file that it came from"),
        _build_nport_column("origin", "text", "`xml`, `bulk` or `neo4j`"),
        _build_nport_column("accession", "text", "EDGAR's accession number", "accessionNumber"),
        _build_nport_column("is_amendment", "flag", "The form is NPORT-P/A", "submissionType"),
        _build_nport_column(
            "filed_on", "date", "Filing date; the signature date in bare XML", "dateSigned"
        ),
        _PERIOD_COLUMN,
        _build_nport_column(
            "fund_id",
            "text",
            "Series id, else series LEI, else the registrant's CIK",
            "seriesId",
            "seriesLei",
            "regCik",
        ),
        _build_nport_column(
            "fund_name", "text", "Series name, else the registrant's", "seriesName", "regName"
        ),
        _build_nport_column("cik", "text", "The registrant's CIK, in ten digits", "regCik"),
        _build_nport_column("registrant", "text", "The registrant's name", "regName"),
        _build_nport_column("net_assets", "usd", "The fund's net assets", "netAssets"),
        _build_nport_column("series_id", "text", "The SEC's series id, if valid", "seriesId"),
        _build_nport_column("series_lei", "text", "The series' LEI, if valid", "seriesLei"),
        _build_nport_column(
            "is_final", "flag", "The fund expects to file no further report", "isFinalFiling"
        ),
        _build_nport_column("total_assets", "usd", "The fund's total assets", "totAssets"),
        _build_nport_column("total_liabilities", "usd", "The fund's total liabilities", "totLiabs"),
        _build_nport_column(
            "borrowings_usd",
            "usd",
            "Sum of the eight amounts payable for borrowings",
            *BORROWING_ELEMENTS,
        ),
        _build_nport_column(
            "cash_usd", "usd", "Cash and equivalents not reported as positions", "cshNotRptdInCorD"
        ),
        _build_nport_column(
            "designated_index",
            "text",
            "The index of the fund's relative VaR test",
            "nameDesignatedIndex",
        ),
        _build_nport_column(
            "designated_index_id", "text", "Identifier of `designated_index`", "indexIdentifier"
        ),
        _build_nport_column(
            "class_ids", "texts", "The ids of the fund's share classes, sorted", "classId"
        ),
        # A group is an empty list if the filing reports none, and null if its source lacks it.
        _build_group_column(
            "monthly_returns",
            "Total return by share class and month, without those filed as N/A",
            "monthlyTotReturn",
            Column("class_id", "text", "The share class; null for a fund without class ids"),
            _MONTH_FIELD,
            Column("return_pct", "percent", "Total return"),
        ),
        _build_group_column(
            "monthly_flows",
            "Flows by month, with their signs as filed: some filers negate redemptions",
            "monFlow",
            _MONTH_FIELD,
            Column("sales_usd", "usd", "Shares sold"),
            Column("reinvestment_usd", "usd", "Shares sold by reinvestment of distributions"),
            Column("redemptions_usd", "usd", "Shares redeemed or repurchased"),
        ),
        _build_group_column(
            "interest_rate_risk",
            "DV01 and DV100 by currency and tenor, with their signs as filed",
            "curMetric",
            Column("currency", "text", "The currency whose interest rates change"),
            _TENOR_FIELD,
            Column("dv01_usd", "usd", "Change in value for 1 basis point"),
            Column("dv100_usd", "usd", "Change in value for 100 basis points"),
        ),
        _build_group_column(
            "credit_spread_risk",
            "Change in value for 1 basis point of credit spread, by tenor",
            "creditSprdRisk",
            _TENOR_FIELD,
            Column("investment_grade_usd", "usd", "Of investment-grade exposures"),
            Column("non_investment_grade_usd", "usd", "Of other exposures"),
        ),
        _build_group_column(
            "borrowers",
            "The borrowers of the fund's securities",
            "borrower",
            Column("name", "text", "The borrower's name"),
            Column("lei", "text", "The borrower's LEI"),
            Column("value_usd", "usd", "Value of all securities on loan to the borrower"),
        ),
    ),
    key=("filing_key",),
)

HOLDINGS = Table(
    "holdings",
    "one row per position in a filing",
    (
        _FILING_KEY_COLUMN,
        _PERIOD_COLUMN,
        _build_nport_column(
            "issuer_name", "text", "Issuer; on a derivative, often the counterparty", "name"
        ),
        _build_nport_column("issuer_lei", "text", "The issuer's LEI", "lei"),
        _build_nport_column(
            "issuer_type", "text", "Issuer category: CORP, UST, MUN, RF, ...", "issuerCat"
        ),
        _build_nport_column(
            "country", "text", "Country of the investment, ISO alpha-2", "invCountry"
        ),
        _build_nport_column("title", "text", "Title of the issue", "title"),
        _build_nport_column("cusip", "text", "CUSIP", "cusip"),
        _build_nport_column("isin", "text", "ISIN", "isin"),
        _build_nport_column("ticker", "text", "Ticker", "ticker"),
        _build_nport_column(
            "asset_type", "text", "Asset category: EC, DBT, DIR, ..., OTHER", "assetCat"
        ),
        _build_nport_column("balance", "number", "Amount held, in `units`", "balance"),
        _build_nport_column(
            "units", "text", "NS shares, PA principal, NC contracts, OU other", "units"
        ),
        _build_nport_column("currency", "text", "The holding's currency", "curCd"),
        _build_nport_column(
            "exchange_rate", "number", "Local currency per dollar, as filed", "exchangeRt"
        ),
        _build_nport_column("value_usd", "usd", "Market value, with its sign", "valUSD"),
        _build_nport_column(
            "is_short",
            "flag",
            "A short position, a short contract or a written option",
            "payoffProfile",
            "payOffProf",
            "writtenOrPur",
        ),
        _build_nport_column("fair_value_level", "text", "1, 2 or 3", "fairValLevel"),
        _build_nport_column("maturity_date", "date", "A debt security's maturity", "maturityDt"),
        _build_nport_column(
            "coupon_kind", "text", "Fixed, Floating, Variable or None", "couponKind"
        ),
        _build_nport_column("coupon_pct", "percent", "Annual coupon", "annualizedRt"),
        _build_nport_column("is_default", "flag", "In default", "isDefault"),
        _build_nport_column(
            "in_arrears", "flag", "Interest is in arrears or deferred", "areIntrstPmntsInArrs"
        ),
        _build_nport_column(
            "is_paid_in_kind", "flag", "Some interest is paid in kind", "isPaidKind"
        ),
        _build_nport_column(
            "is_convertible",
            "flag",
            "The filer answered the questions on convertibles",
            "isMandatoryConvrtbl",
            "isContngtConvrtbl",
        ),
        _build_nport_column(
            "derivative_type", "text", "FWD, FUT, SWP, OPT, SWO, WAR or OTH", "derivCat"
        ),
        # For an option on a nested contract, the next six columns hold the nested contract's
        # amounts.
        _build_nport_column(
            "notional_amount", "number", "Stated notional; the first of several", "notionalAmt"
        ),
        _build_nport_column("notional_currency", "text", "Currency of `notional_amount`", "curCd"),
        _build_nport_column(
            "bought_amount", "number", "Leg bought of a currency contract", "amtCurPur"
        ),
        _build_nport_column("bought_currency", "text", "Currency of the leg bought", "curPur"),
        _build_nport_column(
            "sold_amount", "number", "Leg sold of a currency contract", "amtCurSold"
        ),
        _build_nport_column("sold_currency", "text", "Currency of the leg sold", "curSold"),
        _build_nport_column(
            "option_shares", "number", "Shares per option; null if it nests one", "shareNo"
        ),
        _build_nport_column(
            "exercise_price", "number", "An option's exercise price", "exercisePrice"
        ),
        _build_nport_column(
            "other_id", "text", "First identifier of another type, often the filer's own", "other"
        ),
        _build_nport_column(
            "filer_weight_pct", "percent", "Share of net assets, as filed", "pctVal"
        ),
        _build_nport_column("is_restricted", "flag", "A restricted security", "isRestrictedSec"),
        _build_nport_column(
            "loan_value_usd", "usd", "Value on loan; null if none is lent", "loanVal"
        ),
        _build_nport_column(
            "counterparty_name", "text", "A derivative's first counterparty", "counterpartyName"
        ),
        _build_nport_column(
            "counterparty_lei", "text", "LEI of that counterparty", "counterpartyLei"
        ),
        _build_nport_column(
            "underlying",
            "text",
            "A derivative's reference index, else its reference issue or issuer",
            "indexName",
            "issueTitle",
            "issuerName",
        ),
        _build_nport_column(
            "direction",
            "text",
            "A derivative's side: `long` (or purchased) or `short` (or written)",
            "payOffProf",
            "writtenOrPur",
            "payoffProfile",
        ),
        _build_nport_column(
            "put_or_call", "text", "An option's type: `put` or `call`", "putOrCall"
        ),
        _build_nport_column(
            "expiry_date",
            "date",
            "A derivative's expiry, settlement or termination date",
            "expDate",
            "expDt",
            "settlementDt",
            "terminationDt",
        ),
    ),
)

FUND_TICKERS = Table(
    "fund_tickers",
    "one row per share class and ticker in the SEC's company_tickers_mf.json",
    (
        Column("cik", "text", "The registrant's CIK, in ten digits"),
        Column("series_id", "text", "The fund's series id"),
        Column("class_id", "text", "The share class's id"),
        Column("ticker", "text", "The share class's ticker, in upper case"),
    ),
)


def _build_market_column(name: str, kind: ColumnKind, meaning: str) -> Column:
    return Column(name, kind, meaning, (f"market_files.{name}",))


COMPANIES = Table(
    "companies",
    "one row per line of a loaded company table",
    (
        _build_market_column("name", "text", "Company name"),
        _build_market_column("ticker", "text", "Ticker, as the file spells it"),
        _build_market_column("isin", "text", "ISIN"),
        _build_market_column("cusip", "text", "CUSIP"),
        _build_market_column("lei", "text", "LEI"),
        _build_market_column("cik", "text", "CIK, in ten digits"),
        _build_market_column("country", "text", "ISO alpha-2; null if missing or unknown"),
        _build_market_column("country_as_written", "text", "The country, as the file spells it"),
        _build_market_column("sector", "text", "One of the eleven sectors"),
        _build_market_column("industry", "text", "Industry, as the provider names it"),
        _build_market_column("market_cap_usd", "usd", "The company's market value"),
        _build_market_column("earnings_usd", "usd", "A year's net income"),
        _build_market_column("price", "number", "Share price"),
        _build_market_column("eps", "number", "Earnings per share"),
        _build_market_column("pe", "number", "Price over earnings, as the file gives it"),
    ),
)

INDEX_CLOSES = Table(
    "index_closes",
    "one row per index and day in a loaded history",
    (
        _build_market_column(
            "index", "text", "The index's name, the same whichever provider wrote the file"
        ),
        _build_market_column("date", "date", "Trading day"),
        _build_market_column("close", "number", "Closing level"),
    ),
    key=("index", "date"),
)


@dataclass(frozen=True)
class Payload:
    """A published value with its envelope."""

    name: str
    schema_version: int
    generated_at: datetime
    data_version: str
    sample: bool
    rows: list[Row]
    extras: dict[str, Any] = field(default_factory=dict)
    """Top-level fields other than the envelope and the rows, such as `by_state` or `coverage`."""

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Payload":
        extras = dict(document)
        return cls(
            name=extras.pop("name"),
            schema_version=extras.pop("schema_version"),
            generated_at=datetime.fromisoformat(extras.pop("generated_at")),
            data_version=extras.pop("data_version"),
            sample=extras.pop("sample"),
            rows=extras.pop("rows"),
            extras=extras,
        )

    def to_document(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "schema_version": self.schema_version,
            "generated_at": self.generated_at.astimezone(UTC).isoformat(timespec="seconds"),
            "data_version": self.data_version,
            "sample": self.sample,
            "rows": self.rows,
            **self.extras,
        }

    def table(self, name: str = "rows") -> list[Row]:
        """Return the rows, or the table called `name` in `extras`."""
        return self.rows if name == "rows" else list(self.extras[name])

    def to_frame(self, table: str = "rows") -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.table(table))
