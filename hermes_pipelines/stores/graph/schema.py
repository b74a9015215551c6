"""Declare the graph's nodes and relationships for both engines. No slow imports."""

from dataclasses import dataclass

from hermes_pipelines.schemas import HOLDINGS, Column


@dataclass(frozen=True)
class NodeType:
    name: str
    """The node label."""
    meaning: str
    properties: tuple[Column, ...]
    """The first property is the key."""

    @property
    def key(self) -> str:
        return self.properties[0].name

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.properties]


@dataclass(frozen=True)
class RelationshipType:
    name: str
    """The relationship type."""
    source: NodeType
    target: NodeType
    meaning: str
    properties: tuple[Column, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The columns of its table, starting with the source and target keys."""
        return ["source", "target", *(column.name for column in self.properties)]

    @property
    def pattern(self) -> str:
        return f"(:{self.source.name})-[:{self.name}]->(:{self.target.name})"


def _get_holdings_columns(*names: str) -> tuple[Column, ...]:
    columns = {column.name: column for column in HOLDINGS}
    return tuple(columns[name] for name in names)


FUND = NodeType(
    "Fund",
    "A fund, as its latest filing names it",
    (
        Column("id", "text", "Series id, else series LEI, else the registrant's CIK"),
        Column("name", "text", "The fund's name"),
        Column("cik", "text", "The registrant's CIK, in ten digits"),
        Column("registrant", "text", "The trust or company that files for the fund"),
    ),
)
FILING = NodeType(
    "Filing",
    "One fund's portfolio at one month's end. A sum over several periods counts it several times",
    (
        Column("id", "text", "The fund's id, a colon and the period"),
        Column("period_end_date", "date", "Last day of the month reported on"),
        Column("quarter", "text", "The period's calendar quarter, such as 2025Q4"),
        Column("net_assets", "usd", "The fund's net assets"),
        Column("is_latest", "flag", "The fund's newest filing, even if the fund has closed"),
        Column(
            "is_current", "flag", "The newest filing of a fund that still files: what is held now"
        ),
        Column("accession", "text", "EDGAR's accession number"),
        Column("filed_on", "date", "Filing date"),
        Column("is_amendment", "flag", "An amendment, which has replaced the original"),
    ),
)
SECURITY = NodeType(
    "Security",
    "A share, bond, loan or derivative contract",
    (
        Column("id", "text", "The ISIN, else the CUSIP, else a hash that starts with H-"),
        Column("title", "text", "Title of the issue"),
        Column("cusip", "text", "CUSIP"),
        Column("isin", "text", "ISIN"),
        Column("maturity_date", "date", "A debt security's maturity"),
        Column("coupon", "percent", "Annual coupon in percent, as last reported"),
        Column("ticker", "text", "Ticker"),
    ),
)
ISSUER = NodeType(
    "Issuer",
    "A company, government or other issuer",
    (
        Column("id", "text", "The LEI, else the name in capitals without punctuation"),
        Column("name", "text", "The spelling that most positions use"),
        Column("lei", "text", "LEI"),
        Column("issuer_type", "text", "Category: CORP, UST, USGA, USGSE, MUN, NUSS, PF, RF, OTHER"),
    ),
)
COUNTRY = NodeType(
    "Country",
    "A country",
    (Column("code", "text", "ISO alpha-2, such as JP"), Column("name", "text", "English name")),
)
CURRENCY = NodeType("Currency", "A currency", (Column("code", "text", "ISO code, such as EUR"),))
SECTOR = NodeType(
    "Sector",
    "One of eleven sectors, from the loaded company files",
    (Column("name", "text", "Such as Financials or Information Technology"),),
)
DESCRIPTION = NodeType(
    "Description",
    "A security in one filer's own words. It has no relationships: HOLDS.description_id names it",
    (
        Column("id", "count", "A hash of the other properties"),
        *_get_holdings_columns(
            "issuer_name", "issuer_lei", "issuer_type", "title", "cusip", "isin", "ticker"
        ),
        *_get_holdings_columns(
            "currency", "maturity_date", "coupon_kind", "coupon_pct", "fair_value_level"
        ),
        *_get_holdings_columns("is_paid_in_kind", "is_convertible", "derivative_type"),
    ),
)

FILED = RelationshipType("FILED", FUND, FILING, "One filing per fund and period")
HOLDS = RelationshipType(
    "HOLDS",
    FILING,
    SECURITY,
    "One position. A filing can have several in one security",
    (
        *_get_holdings_columns("value_usd"),
        Column("notional_usd", "usd", "Absolute notional; null where the position has none"),
        *_get_holdings_columns("balance", "units", "asset_type", "country"),
        Column("is_derivative", "flag", "Leave these out of issuer, country and sector exposure"),
        *_get_holdings_columns("is_short", "is_default", "in_arrears", "exchange_rate", "currency"),
        Column("bought_currency", "text", "Currency bought by a forward or swap"),
        Column("bought_usd", "usd", "That leg in dollars; null if the period has no rate"),
        Column("sold_currency", "text", "Currency sold by a forward or swap"),
        Column("sold_usd", "usd", "That leg in dollars, positive; null if the period has no rate"),
        Column("description_id", "count", "The id of the Description that the filer gave"),
    ),
)
ISSUED_BY = RelationshipType(
    "ISSUED_BY", SECURITY, ISSUER, "One per security. For a derivative, often the counterparty"
)
DENOMINATED_IN = RelationshipType("DENOMINATED_IN", SECURITY, CURRENCY, "One per security")
IN_COUNTRY = RelationshipType(
    "IN_COUNTRY", ISSUER, COUNTRY, "At most one per issuer: the country that most positions give"
)
IN_SECTOR = RelationshipType("IN_SECTOR", ISSUER, SECTOR, "At most one per issuer")

NODES = (FUND, FILING, SECURITY, ISSUER, COUNTRY, CURRENCY, SECTOR, DESCRIPTION)
"""Each node type precedes the types that it points to."""
RELATIONSHIPS = (FILED, HOLDS, ISSUED_BY, DENOMINATED_IN, IN_COUNTRY, IN_SECTOR)

GraphElement = NodeType | RelationshipType
ELEMENTS: tuple[GraphElement, ...] = (*NODES, *RELATIONSHIPS)


def build_totals_queries(condition: str) -> tuple[str, str]:
    """Return Cypher whose rows add up to the totals of each filing `f` that meets `condition`."""
    return (
        f"MATCH (:Fund)-[:FILED]->(f:Filing) WHERE {condition} "
        "RETURN f.id AS filing, 1 AS filings, 0 AS positions, 0 AS value_usd",
        f"MATCH (f:Filing)-[h:HOLDS]->(s:Security) WHERE {condition} "
        "RETURN f.id AS filing, 0 AS filings, count(*) AS positions, sum(h.value_usd) AS value_usd",
    )
