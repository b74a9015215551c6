"""Export all rows of a tool as CSV."""

from collections.abc import Generator, Mapping
from contextlib import closing
from typing import Any

from hermes_pipelines.analytics.tools.framework.catalog import get_tool
from hermes_pipelines.analytics.tools.framework.executor import iter_row_batches
from hermes_pipelines.analytics.tools.framework.session import ToolSession
from hermes_pipelines.formatting import format_csv
from hermes_pipelines.settings import Settings


def stream_csv(
    settings: Settings, name: str, params: Mapping[str, Any] | None, notes: list[str] | None = None
) -> Generator[str, None, None]:
    """Yield the text in chunks. An invalid call raises before the first, which has the header."""
    column_names = get_tool(name).rows.column_names
    with (
        ToolSession(settings) as session,
        closing(iter_row_batches(session, name, params, [] if notes is None else notes)) as batches,
    ):
        for index, rows in enumerate(batches):
            yield format_csv(column_names, rows, header=index == 0)
