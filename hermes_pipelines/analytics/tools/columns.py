"""Columns that several tools share."""

from hermes_pipelines.schemas import Column

FUND_ID = Column("fund_id", "text", "Series id, else series LEI, else CIK", nullable=False)
FUND_NAME = Column("fund_name", "text", "The fund's name")
PERIOD_END_DATE = Column("period_end_date", "date", "The filing's period", nullable=False)
ACCESSION = Column("accession", "text", "EDGAR's accession number; null for bare XML")
SOURCE_FILE = Column("source_file", "text", "The loaded file that contains the filing")
SECURITY_ID = Column("security_id", "text", "ISIN, else CUSIP, else a hash", nullable=False)
ISSUER = Column("issuer", "text", "The issuer's name")
VALUE = Column("value_usd", "usd", "Market value; short positions subtract")
WEIGHT = Column("weight", "fraction", "Value over net assets; null unless those are positive")
MONTH = Column("month", "text", "Calendar month, as 2026-03", nullable=False)
AS_OF = Column("as_of", "date", "The period of the fund's current filing", nullable=False)
WITHOUT_NOTIONAL = Column(
    "positions_without_notional", "count", "Derivatives that have no usable notional, and add none"
)
