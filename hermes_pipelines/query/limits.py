"""Apply the row and byte limits to responses that are not streamed."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import msgspec
from msgspec.json import encode

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.contract import QueryRequest


def encode_within_limits(value: Any, request: QueryRequest) -> tuple[msgspec.Raw, bool]:
    """Return `value` as JSON, and whether a list or a payload's `rows` was truncated."""
    is_payload = isinstance(value, dict) and isinstance(value.get("rows"), list)
    rows = value["rows"] if is_payload else value if isinstance(value, list) else []

    def encode_with_rows(retained_rows: list[Any]) -> bytes:
        return encode(
            value | {"rows": retained_rows} if is_payload else retained_rows if rows else value
        )

    available_bytes = request.byte_limit - len(encode_with_rows([]))
    if available_bytes < 0:
        raise InvalidDataError(
            f"The result exceeds {request.byte_limit:,} bytes even with no rows. Raise "
            "HERMES_QUERY_BYTE_LIMIT."
        )
    cumulative_sizes = list(
        accumulate(len(encode(row)) + len(",") for row in rows[: request.row_limit])
    )
    row_count = bisect_right(cumulative_sizes, available_bytes + len(","))
    return msgspec.Raw(encode_with_rows(rows[:row_count])), row_count < len(rows)
