"""The result of a graph query, and its limits."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.contract import QueryError
from hermes_pipelines.query.values import to_json_value
from hermes_pipelines.schemas import Row

OUTDATED_GRAPH_MESSAGE = (
    "The graph was built by an earlier release and has no Filing.is_current. The next cycle "
    "rebuilds it, or run `hermes-pipelines refresh holdings_graph`."
)


class GraphQueryResult(NamedTuple):
    rows: list[Row]
    truncated: bool
    version: str | None
    """The version of the graph that was read; None for an external graph."""


class GraphQueryLimits(NamedTuple):
    max_rows: int
    max_bytes: int
    timeout_secs: float

    def collect_rows(
        self, columns: Sequence[str], records: Iterable[Any]
    ) -> tuple[list[Row], bool]:
        """Return the leading rows that fit the limits, and whether the result was truncated."""
        rows: list[Row] = []
        size_bytes = len("[")
        for record in records:
            row = dict(zip(columns, map(to_json_value, record), strict=True))
            size_bytes += len(msgspec.json.encode(row)) + len(",")
            if len(rows) == self.max_rows or size_bytes > self.max_bytes:
                return rows, True
            rows.append(row)
        return rows, False

    def build_timeout_error(self) -> HermesError:
        return QueryError(
            "timeout",
            f"The query timed out after {self.timeout_secs:g} s. Narrow it, or raise "
            "HERMES_QUERY_TIMEOUT_SECS.",
        )
