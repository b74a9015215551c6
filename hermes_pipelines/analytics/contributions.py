"""Break a published row down by filing, with the SQL that its aggregate declares."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import msgspec

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.analytics.declaration import Aggregate, FilingBreakdown, NoInputError
from hermes_pipelines.analytics.staging import open_workspace, plan_aggregate
from hermes_pipelines.errors import CheckFailedError, InvalidDataError, NotPublished
from hermes_pipelines.schemas import Payload, Row, Table
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.published import decode_payload, get_meta_key
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

_MAX_CHOICES = 20


@contextmanager
def open_contributions(
    settings: Settings, asset: str, where: Row, table_name: str | None, measure: str | None
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Row]]:
    """Yield a connection with the table `contributions(filing_key, amount)`, and a summary."""
    aggregate = _get_aggregate(asset)
    table, breakdown = _select_breakdown(aggregate, where, table_name)
    measure = measure or next(iter(breakdown.measures))
    if measure not in breakdown.measures:
        raise InvalidDataError(
            f"`measure` cannot be {measure!r}. Choose from: {', '.join(breakdown.measures)}."
        )
    payload = _read_payload(settings, aggregate)
    key = {name: where[name] for name in table.key}
    published_amount = _find_row(payload, table, key)[measure]
    try:
        plan = plan_aggregate(aggregate, read_snapshot(settings), settings)
    except NoInputError as error:
        raise NotPublished(f"The lake is newer than the published value. {error}") from None
    plan.lake.verify_files()
    with open_workspace(plan) as workspace:
        (breakdown.prepare or aggregate.compute)(workspace)
        conditions = [f'"{name}" IS NOT DISTINCT FROM ${name}' for name in key]
        workspace.create_table(
            "contributions",
            f"SELECT filing_key, sum(to_decimal({breakdown.measures[measure]})) AS amount "
            f"FROM ({workspace.read_sql(breakdown.query)}\n) "
            f"WHERE {' AND '.join(conditions) or 'true'} GROUP BY filing_key",
            **key,
        )
        [summary] = workspace.rows(
            "SELECT dollars(total(amount)) AS total_usd, min(period_end_date) AS oldest_as_of, "
            "max(period_end_date) AS newest_as_of "
            "FROM contributions JOIN filings USING (filing_key)"
        )
        summary |= {
            "table": table.name,
            "measure": measure,
            "published_usd": published_amount,
            "lake_is_newer": plan.data_version != payload.data_version,
            "data_version": plan.data_version,
        }
        if not summary["lake_is_newer"] and not math.isclose(
            summary["total_usd"], published_amount or 0, rel_tol=1e-9, abs_tol=0.011
        ):
            raise CheckFailedError(
                f"The filings add up to {summary['total_usd']:,}, but {asset} publishes "
                f"{measure} = {published_amount}. Run `hermes-pipelines refresh --force {asset}`."
            )
        yield workspace.db, summary


def _get_aggregate(asset: str) -> Aggregate:
    aggregates = {name: item for name, item in discover_aggregates().items() if item.breakdowns}
    if asset not in aggregates:
        raise InvalidDataError(
            f"`asset`: {asset!r} is not a sum over filings. Choose from: {', '.join(aggregates)}."
        )
    return aggregates[asset]


def _select_breakdown(
    aggregate: Aggregate, where: Row, table_name: str | None
) -> tuple[Table, FilingBreakdown]:
    """Return the first table whose key `where` gives. `where` may be a whole row."""
    tables = {table.name: table for table in aggregate.tables}
    candidates = [(tables[breakdown.table], breakdown) for breakdown in aggregate.breakdowns]
    for table, breakdown in candidates:
        has_columns = {*table.key} <= where.keys() <= {*table.column_names}
        if has_columns and table_name in (None, table.name):
            return table, breakdown
    keys = (f"{table.name} ({', '.join(table.key) or 'no key'})" for table, _ in candidates)
    raise InvalidDataError(
        f"`where` must give the key of one `table` of {aggregate.name}. "
        f"Choose from: {'; '.join(keys)}."
    )


def _read_payload(settings: Settings, aggregate: Aggregate) -> Payload:
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        values: Any = redis.mget(aggregate.key, get_meta_key(aggregate.key))
    value, meta = values
    if value is None:
        raise NotPublished(
            f"Nothing is published at {aggregate.key}. Run `hermes-pipelines refresh`."
        )
    return decode_payload(value, meta if aggregate.bare_array else None)


def _find_row(payload: Payload, table: Table, key: Row) -> Row:
    rows = payload.table(table.name)
    for name, value in key.items():
        if not (matching_rows := [row for row in rows if row[name] == value]):
            choices = list(dict.fromkeys(row[name] for row in rows))[:_MAX_CHOICES]
            raise InvalidDataError(
                f"`where`: no published row of {payload.name} has {name} = {value!r}. "
                f"Its values include: {msgspec.json.encode(choices).decode()}."
            )
        rows = matching_rows
    if not rows:
        raise InvalidDataError(f"`table`: {table.name} of {payload.name} has no published row.")
    return rows[0]
