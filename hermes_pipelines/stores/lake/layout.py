"""Declare the columns of a period's filings file."""

from hermes_pipelines.schemas import FILINGS, Column, Table

CONTROL_TOTALS = Column(
    "totals",
    "records",
    "Totals counted before Parquet and DuckDB see the rows, as a baseline for checks",
    fields=(
        Column("asset_type", "text", "Asset category"),
        Column("issuer_type", "text", "Issuer category"),
        Column("positions", "count", "Number of positions"),
        Column("value_usd", "usd", "Their market value"),
    ),
)

STORED_FILINGS = Table(
    "stored_filings",
    "one row per loaded filing, effective or not",
    (
        *FILINGS,
        Column("positions", "count", "Number of positions"),
        CONTROL_TOTALS,
        Column("segment", "text", "The holdings file, relative to the lake"),
        Column("effective", "flag", "The filing, or this part of it, counts"),
        Column("long_value_usd", "usd", "Sum of the positive market values"),
        Column("weight_sum_pct", "percent", "Sum of the filer's percentages"),
        Column("filed_fund_id", "text", "`fund_id` from this filing alone, before resolution"),
        Column("report_key", "count", "If effective, the `filing_key` of its report's last part"),
        Column("superseded_by", "count", "Otherwise, the `filing_key` that replaced it"),
        Column("is_duplicate", "flag", "What replaced it is another copy of the same filing"),
    ),
    key=("filing_key",),
)
