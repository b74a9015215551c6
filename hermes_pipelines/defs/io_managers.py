"""IO managers. Each has its own key, so a host project's default IO manager is not involved."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_args

import dagster as dg

from hermes_pipelines.analytics.declaration import Aggregate
from hermes_pipelines.defs.resources import RESOURCE_KEYS, load_resource_settings
from hermes_pipelines.errors import InvalidDataError, NotPublished
from hermes_pipelines.query.published_keys import BRIEFING_PREFIX, get_asset_keys
from hermes_pipelines.schemas import Column, Payload, Row, Table
from hermes_pipelines.stores import published
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

if TYPE_CHECKING:
    import pandas as pd

AGGREGATE_IO_MANAGER_KEY = "hermes_io_manager"
STEP_IO_MANAGER_KEY = "hermes_step_io_manager"
"""Passes the run state between the steps of a review job."""

_DTYPES = {
    "text": "string",
    "texts": "object",
    "records": "object",
    "date": "datetime64[us]",  # nanoseconds end in 2262, before some bonds mature
    "flag": "bool",
    "count": "int64",
}
_NULLABLE_DTYPES = {"flag": "boolean", "count": "Int64"}


class AggregateIOManager(dg.IOManager):
    """Loads the value that Redis serves, as a `pd.DataFrame` or a `Payload` by annotation.

    The input metadata `table` selects a table other than `rows`. An optional input is None while
    nothing is published. A briefing is always a `Payload`.
    """

    def __init__(self, aggregates: Mapping[str, Aggregate], resources: Any) -> None:
        self._aggregates, self._resources = aggregates, resources

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """Do nothing: the step publishes under its job's lock, and outputs only what it wrote."""

    def load_input(self, context: dg.InputContext) -> "Payload | pd.DataFrame | None":
        name, annotation = context.asset_key.path[-1], context.dagster_type.typing_type
        accepted_types = get_args(annotation) or (annotation,)
        aggregate = self._aggregates.get(name)
        key = aggregate.key if aggregate else get_asset_keys().get(name, BRIEFING_PREFIX + name)
        try:
            payload = self._read_payload(key)
        except NotPublished:
            if type(None) in accepted_types:
                return None
            raise
        if Payload in accepted_types or not aggregate:
            return payload
        table_name = (context.definition_metadata or {}).get("table", "rows")
        tables = {table.name: table for table in aggregate.tables}
        if table_name not in tables:
            raise InvalidDataError(
                f"{aggregate.name} has no table {table_name!r}. Choose from: {', '.join(tables)}."
            )
        return _build_frame(tables[table_name], payload.table(table_name))

    def _read_payload(self, key: str) -> Payload:
        settings, settings_error = load_resource_settings(self._resources)
        if settings_error:
            raise settings_error
        with translate_redis_errors(settings), connect_redis(settings) as redis:
            return published.decode_payload(*published.read_published_value(redis, key))


def build_io_managers(aggregates: Mapping[str, Aggregate]) -> dict[str, Any]:
    @dg.io_manager(required_resource_keys=RESOURCE_KEYS, description=AggregateIOManager.__doc__)
    def create_aggregate_io_manager(context: dg.InitResourceContext) -> AggregateIOManager:
        return AggregateIOManager(aggregates, context.resources)

    return {
        AGGREGATE_IO_MANAGER_KEY: create_aggregate_io_manager,
        STEP_IO_MANAGER_KEY: dg.FilesystemIOManager(),
    }


def _build_frame(table: Table, rows: list[Row]) -> "pd.DataFrame":
    """Build a frame whose dtypes follow the declaration, even for empty or all-null columns."""
    import pandas as pd

    return pd.DataFrame(
        {
            column.name: pd.Series([row.get(column.name) for row in rows], dtype=_get_dtype(column))
            for column in table
        }
    )


def _get_dtype(column: Column) -> str:
    dtypes = _DTYPES | _NULLABLE_DTYPES if column.nullable else _DTYPES
    return dtypes.get(column.kind, "float64")
