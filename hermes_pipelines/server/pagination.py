"""Filter and paginate a payload, so that it fits in an LLM's context."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from hermes_pipelines.analytics.declaration import AggregateSpec
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.schemas import Payload, Row
from hermes_pipelines.server.metadata import describe_columns

_MAX_CHOICES = 60

FilterValue = str | float | int | bool | None


class PageRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    table: Annotated[str, Meta(description="The name of a table in the payload")] = "rows"
    where: Annotated[
        dict[str, FilterValue],
        Meta(description='Selects the rows with exactly these values, as in {"quarter": "2025Q4"}'),
    ] = {}
    offset: Annotated[int, Meta(ge=0, description="Rows to skip")] = 0
    limit: Annotated[int, Meta(gt=0, description="The maximum number of rows")] = 50


def paginate_payload(
    payload: Payload, aggregate: AggregateSpec | None, page: PageRequest
) -> dict[str, Any]:
    declared_tables = {table.name: table for table in aggregate.tables} if aggregate else {}
    table_names = ["rows", *(name for name in declared_tables if name in payload.extras)]
    if page.table not in table_names:
        raise InvalidDataError(f"{payload.name} has only these tables: {', '.join(table_names)}.")
    matching_rows = _filter_rows(payload.table(page.table), page.where)
    rows = matching_rows[page.offset : page.offset + page.limit]
    response = {
        "name": payload.name,
        "generated_at": payload.generated_at,
        "data_version": payload.data_version,
        "sample": payload.sample,
        **{name: fact for name, fact in payload.extras.items() if name not in table_names},
        "table": page.table,
        "total_rows": len(matching_rows),
        # A hot query's result may already be truncated.
        "truncated": len(rows) < len(matching_rows) or payload.extras.get("truncated", False),
    }
    table = declared_tables.get(page.table)
    if len(rows) < len(matching_rows):
        response["paging"] = (
            "These are not all the rows. Use `where`, `offset` or `limit` for more."
        )
        choices = {
            column: _list_distinct_values(matching_rows, column)
            for column in (table.key if table else ())
        }
        response["where_choices"] = {
            column: values for column, values in choices.items() if len(values) <= _MAX_CHOICES
        }
    if table:
        response |= {"grain": table.grain, "columns": describe_columns(table)}
    return response | {"rows": rows}


def _filter_rows(rows: list[Row], where: dict[str, FilterValue]) -> list[Row]:
    for column, expected_value in where.items() if rows else ():
        if column not in rows[0]:
            raise InvalidDataError(
                f"Unknown column {column!r} in `where`. Choose from: {', '.join(rows[0])}."
            )
        if not any(row[column] == expected_value for row in rows):
            # An empty result would suggest that there are no such holdings, when the cause is a
            # misspelled value.
            sample_values = ", ".join(map(repr, _list_distinct_values(rows, column)[:_MAX_CHOICES]))
            raise InvalidDataError(
                f"No row has {column} = {expected_value!r}. Its values include: {sample_values}."
            )
    return [row for row in rows if all(row[column] == where[column] for column in where)]


def _list_distinct_values(rows: list[Row], column: str) -> list[Any]:
    # lists are unhashable
    return list({repr(row[column]): row[column] for row in rows}.values())
