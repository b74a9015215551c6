"""Derive the lake's tables from filed fields, for every reader."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.ingest.nport.field_parsing import (
    CleanedTable,
    InvalidField,
    clean_columns,
    combine_chunks,
    get_column_type,
)
from hermes_pipelines.ingest.nport.groups import attach_group
from hermes_pipelines.schemas import BORROWING_ELEMENTS, FILINGS, HOLDINGS, Row

_FALSE, _OTHER = pa.scalar(False), pa.scalar("OTHER")
_LONG, _SHORT = pa.scalar("long"), pa.scalar("short")
_COLON, _SLASH = pa.scalar(": "), pa.scalar("/")
_HOLDINGS_SCHEMA, _FILING_TYPE = HOLDINGS.to_arrow_schema(), pa.struct(FILINGS.to_arrow_schema())
_MISSING_FIELD_PROBLEMS = {
    "period_end_date": "is missing",
    "fund_id": "is missing: there is no series id, series LEI or CIK",
}


def clean_holdings(raw_table: pa.Table) -> CleanedTable:
    """Convert any subset of the `HOLDINGS` columns, text or typed, to exactly that schema.

    `payoff_profile` may replace `is_short`, `converts_mandatorily` and `converts_contingently`
    may replace `is_convertible`, and the `reference_*` columns may replace `underlying`.
    """
    table, errors = clean_columns(raw_table)
    return CleanedTable(complete_holdings(table), errors)


def complete_holdings(cleaned: pa.Table) -> pa.Table:
    """Derive and default the `HOLDINGS` columns from columns that are already parsed.

    This is the second half of `clean_holdings`, for columns parsed separately and then joined.
    """
    columns = _NullDefaultColumns(cleaned, _HOLDINGS_SCHEMA)
    conversion_columns = ("converts_mandatorily", "converts_contingently")
    columns["is_convertible"] = pc.or_kleene(
        columns["is_convertible"], columns.has_any_value(*conversion_columns)
    )
    # The contract's own side takes precedence: the position's is N/A on most derivatives.
    columns["is_short"] = pc.coalesce(
        pc.equal(columns["direction"], _SHORT), columns["is_short"], columns["payoff_profile"]
    )
    has_contract = pc.or_(columns["derivative_type"].is_valid(), columns["direction"].is_valid())
    columns["direction"] = pc.if_else(
        has_contract, pc.if_else(columns["is_short"], _SHORT, _LONG), pa.NA
    )
    columns["underlying"] = _describe_underlying(columns)
    for name in ("is_short", "is_default", "in_arrears", "is_paid_in_kind", "is_convertible"):
        columns[name] = pc.coalesce(columns[name], _FALSE)
    columns["asset_type"] = pc.coalesce(columns["asset_type"], _OTHER)
    has_nested_amount = columns.has_any_value("notional_amount", "bought_amount", "sold_amount")
    columns["option_shares"] = pc.if_else(has_nested_amount, pa.NA, columns["option_shares"])
    return columns.to_table()


def _describe_underlying(columns: "_NullDefaultColumns") -> pa.Array:
    """Return the reference index, else the issue, else the currency pair (bought/sold)."""
    issuer, title = columns["reference_issuer"], columns["reference_title"]
    # A title such as "Common Stock" identifies nothing without its issuer.
    issue = pc.if_else(
        pc.equal(pc.ascii_upper(issuer), pc.ascii_upper(title)),
        title,
        pc.binary_join_element_wise(issuer, title, _COLON),
    )
    pair = pc.binary_join_element_wise(columns["bought_currency"], columns["sold_currency"], _SLASH)
    return pc.coalesce(
        columns["underlying"], columns["reference_index"], issue, title, issuer, pair
    )


def clean_filings(
    raw_table: pa.Table, groups: Iterable[tuple[str, list[Row]]] = ()
) -> CleanedTable:
    """Convert any subset of the `FILINGS` columns, text or typed, to exactly that schema.

    `form` may replace `is_amendment`, the identifiers may replace `fund_id`, `series_name` may
    replace `fund_name`, and `BORROWING_ELEMENTS` may replace `borrowings_usd`. `period_end_date`
    may be any day of its month. `groups` has the name and the parsed entries of each repeating
    group that the source provides.
    """
    table, errors = clean_columns(raw_table)
    filings, missing_fields = complete_filings(table.to_pylist(), groups)
    return CleanedTable(filings, sorted(errors + missing_fields, key=lambda error: error.row_index))


def complete_filings(rows: list[Row], groups: Iterable[tuple[str, list[Row]]]) -> CleanedTable:
    """Derive and default the `FILINGS` columns of `rows`, whose fields are already parsed.

    Rows are faster than columns here, because most files have one filing.
    """
    errors = []
    for row_index, row in enumerate(rows):
        _complete_filing(row)
        errors += [
            InvalidField(row_index, name, problem)
            for name, problem in _MISSING_FIELD_PROBLEMS.items()
            if row.get(name) is None
        ]
    for name, entries in groups:
        attach_group(rows, name, entries)
    return CleanedTable(pa.Table.from_struct_array(pa.array(rows, _FILING_TYPE)), errors)


def _complete_filing(row: Row) -> None:
    row["fund_id"] = (
        row.get("fund_id") or row.get("series_id") or row.get("series_lei") or row.get("cik")
    )
    row["fund_name"] = row.get("fund_name") or row.get("series_name") or row.get("registrant")
    row["is_amendment"] = bool(row.get("is_amendment") or row.get("form"))
    row["is_final"] = bool(row.get("is_final"))
    if all(name in row for name in BORROWING_ELEMENTS):
        amounts = [row[name] for name in BORROWING_ELEMENTS if row[name] is not None]
        row["borrowings_usd"] = sum(amounts) if amounts else None


class _NullDefaultColumns(dict[str, pa.Array]):
    """A table's columns by name. A missing column reads as all null."""

    def __init__(self, table: pa.Table, schema: pa.Schema) -> None:
        # Compute functions are faster on arrays than on chunked arrays.
        super().__init__(zip(table.column_names, map(combine_chunks, table.columns), strict=True))
        self._row_count, self._schema = len(table), schema

    def __missing__(self, name: str) -> pa.Array:
        is_declared = self._schema.get_field_index(name) >= 0
        data_type = self._schema.field(name).type if is_declared else get_column_type(name)
        return pa.nulls(self._row_count, data_type)

    def has_any_value(self, *names: str) -> pa.Array:
        return pc.coalesce(*(self[name] for name in names)).is_valid()

    def to_table(self) -> pa.Table:
        return pa.table([self[name] for name in self._schema.names], schema=self._schema)
