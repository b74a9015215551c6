"""The published columns and facts of the bond ranking, with descriptions and lineage."""

from hermes_pipelines.analytics import columns
from hermes_pipelines.schemas import Column, Table

MAX_ROWS = 1000
MAX_FLAGGED_ROWS = 100
"""The limit on listed bonds in default or arrears, so that they do not fill the ranking."""


def _qualify_holdings_columns(*names: str) -> tuple[str, ...]:
    return tuple(f"holdings.{name}" for name in names)


_PRICE_SOURCES = _qualify_holdings_columns(
    "value_usd", "balance", "units", "currency", "exchange_rate"
)
_YIELD_SOURCES = _PRICE_SOURCES + _qualify_holdings_columns(
    "coupon_pct", "coupon_kind", "maturity_date", "period_end_date"
)
_SPREAD_SOURCES = _YIELD_SOURCES + _qualify_holdings_columns(
    "issuer_type", "title", "is_convertible"
)
_RISK_SOURCES = _SPREAD_SOURCES + _qualify_holdings_columns(
    "is_default", "in_arrears", "is_paid_in_kind", "fair_value_level"
)
_METHOD_COLUMN = Column(
    "method",
    "text",
    "`model` if the model outperformed ranking by spread in validation, else `spread`",
    _qualify_holdings_columns("is_default", "in_arrears", "period_end_date"),
    nullable=False,
)

RANKING_TABLE = Table(
    "rows",
    f"one row per bond or loan held now, for the {MAX_ROWS:,} riskiest",
    (
        Column("rank", "count", "1 is the riskiest", _RISK_SOURCES, nullable=False),
        Column(
            "security_id",
            "text",
            "ISIN, else CUSIP, else a hash of its terms",
            _qualify_holdings_columns("isin", "cusip"),
            nullable=False,
        ),
        Column("issuer", "text", "Issuer's name", _qualify_holdings_columns("issuer_name")),
        Column("title", "text", "Title of the issue", _qualify_holdings_columns("title")),
        Column(
            "as_of",
            "date",
            "The newest period in which a fund reports it",
            _qualify_holdings_columns("period_end_date"),
            nullable=False,
        ),
        Column(
            "maturity_date",
            "date",
            "Maturity date reported by most holders",
            _qualify_holdings_columns("maturity_date"),
        ),
        Column(
            "coupon_pct",
            "percent",
            "Annual coupon reported by most holders",
            _qualify_holdings_columns("coupon_pct", "coupon_kind"),
        ),
        Column(
            "price",
            "number",
            "Price per 100 of principal: its funds' median at `as_of`",
            _PRICE_SOURCES,
        ),
        Column("yield_pct", "percent", "Yield to maturity, compounded half-yearly", _YIELD_SOURCES),
        Column(
            "spread_bp",
            "number",
            "Yield over the median of its quarter, currency, maturity and tax status, in bp",
            _SPREAD_SOURCES,
        ),
        Column(
            "risk_score",
            "number",
            "0 to 100, where 100 is in default or arrears. An order, not a probability",
            _RISK_SOURCES,
            nullable=False,
        ),
        _METHOD_COLUMN,
        Column(
            "reasons", "texts", "Why it ranks here, in sentences", _RISK_SOURCES, nullable=False
        ),
        columns.FUNDS,
        Column(
            "market_value_usd",
            "usd",
            "Market value of the long positions in it",
            _qualify_holdings_columns("value_usd"),
            nullable=False,
        ),
    ),
    key=("security_id",),
)

UNIVERSE_FACTS = (
    Column("bonds", "count", "Bonds and loans that were ranked", nullable=False),
    Column(
        "bonds_in_default_or_arrears",
        "count",
        f"Ranked bonds in default or arrears; the {MAX_FLAGGED_ROWS} largest are listed",
        nullable=False,
    ),
    Column("bonds_unmeasured", "count", "Others with no spread, which rank last", nullable=False),
    Column("bonds_immaterial", "count", "Bonds too small to matter, listed last", nullable=False),
    Column(
        "bonds_immaterial_in_default_or_arrears",
        "count",
        "Those of `bonds_immaterial` that are in default or arrears",
        nullable=False,
    ),
    Column("positions", "count", "Long positions in all the ranked bonds", nullable=False),
    Column("market_value_usd", "usd", "Market value of all the ranked bonds", nullable=False),
)

UNRANKED_FACTS = (
    Column(
        "unranked_debt_usd",
        "usd",
        "Long debt that is not ranked: securitizations, structured notes and short-term paper",
        nullable=False,
    ),
    Column(
        "unranked_securitized_usd",
        "usd",
        "The part of it that is mortgage- and asset-backed securities",
        nullable=False,
    ),
)

VALIDATION_FACTS = (
    _METHOD_COLUMN,
    Column("verdict", "text", "Why the model is in use, or is not", nullable=False),
    Column("model_version", "text", "Fingerprint of the training history", nullable=False),
    Column(
        "model_auc", "number", "The model's AUC on the test set; 0.5 is chance and 1 is perfect"
    ),
    Column("spread_auc", "number", "The AUC of ranking by spread, on the same test set"),
    Column("events", "count", "Performing bonds in the test set that had a credit event"),
    Column("event_issuers", "count", "The issuers of those bonds"),
)
