"""The public task and result types, and the types shared by the agent's components."""

import re
import secrets
import time
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

import msgspec
from msgspec import Meta, Raw, Struct, field

from hermes_pipelines.errors import (
    AuthenticationError,
    HermesError,
    InvalidDataError,
    NotPublished,
    ServiceDown,
)
from hermes_pipelines.settings import PositiveInt, Settings

if TYPE_CHECKING:
    import pandas as pd

Identifier = Annotated[str, Meta(min_length=1, max_length=200)]
ErrorKind = Literal["invalid", "no_data", "busy", "timeout", "cancelled", "unavailable", "failed"]

OUTBOX_PATTERN = re.compile(r"outbox:[\w.:-]+|agent:[\w.-]+:outbox")
"""The valid outbox keys. Restricting them keeps a caller from overwriting another key."""

_AUTOMATIC_NAME_PATTERN = re.compile(r"q_[0-9a-f]{16}")


def generate_id() -> str:
    return secrets.token_hex(12)


class QueryTask(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A query as a caller submits it. docs/querying.md describes each field."""

    id: Identifier = field(default_factory=generate_id)
    source: str = "neo4j"
    query: str | None = None
    method: str | None = None
    params: dict[str, Any] | None = None
    tool: str | None = None
    limit: PositiveInt | None = None
    name: Identifier | None = None
    outbox: Identifier | None = None
    parent_id: Identifier | None = None

    def __post_init__(self) -> None:
        if self.tool and self.source == "neo4j":
            from hermes_pipelines.analytics.tools.framework.catalog import find_tool

            if find_tool(self.tool):  # the tool's name implies the source
                msgspec.structs.force_setattr(self, "source", "lake")
        if self.outbox and not OUTBOX_PATTERN.fullmatch(self.outbox):
            raise ValueError("`outbox` must have the form `outbox:NAME` or `agent:NAME:outbox`")
        if self.name and (
            not self.name.isprintable() or _AUTOMATIC_NAME_PATTERN.fullmatch(self.name)
        ):
            raise ValueError(
                "`name` must be printable text, and not `q_` followed by 16 hex digits"
            )


class QueryResult(Struct, kw_only=True, omit_defaults=True):
    id: str
    source: str
    ok: bool
    data: Any = None
    error: str | None = None
    error_kind: ErrorKind | None = None
    duration: float
    """In seconds."""
    ts: float
    """The completion time, in Unix seconds."""
    cached: bool
    truncated: bool
    note: str | None = None
    total_rows: int | None = None
    """For a lake tool: the rows that match, of which `data` may be one page."""
    facts: dict[str, Any] | None = None
    """For a lake tool: what its parameters resolved to, and the dates that it covers."""
    columns: dict[str, str] | None = None
    """For a lake tool: the kind of each column, by name."""
    cypher: str | None = None
    """For a natural-language question: the Cypher that was run."""
    written_by: str | None = None
    """The author of `cypher`: `bundled`, `user`, or an LLM's name."""
    parent_id: str | None = None
    message_id: str | None = None
    """For a reply in an outbox: the id of the Celery message that it replies to."""

    def to_frame(self) -> "pd.DataFrame":
        """Return the rows, with `facts` in the frame's `attrs`. Warn if rows are missing."""
        import pandas as pd

        if not self.ok:
            raise HermesError(self.error)
        frame = pd.DataFrame(self.data, columns=list(self.columns) if self.columns else None)
        for name, kind in (self.columns or {}).items():
            if kind == "date":
                frame[name] = frame[name].astype("datetime64[s]")  # filers write 9999-12-31
            elif kind in ("number", "usd", "fraction", "percent"):
                frame[name] = frame[name].astype(float)
        frame.attrs.update(self.facts or {})
        if self.truncated:
            total = f" of {self.total_rows:,}" if self.total_rows else ""
            warnings.warn(f"The result is truncated to {len(frame):,}{total} rows.", stacklevel=2)
        return frame


class ToolDetails(Struct, frozen=True):
    """The fields that a lake tool adds to its result."""

    total_rows: int
    facts: dict[str, Any]
    columns: dict[str, str]
    note: str | None = None


class QueryRequest(Struct, frozen=True):
    """The normalized form of a task, with only the fields that determine its result."""

    source: str
    text: str
    """The Cypher, the prompt, the question, or the name of the method or the lake tool."""
    params: Raw
    row_limit: int
    byte_limit: int


class CacheEntry(Struct, frozen=True, kw_only=True):
    """A source's response, in the form in which it is cached."""

    data: Raw
    truncated: bool
    version: str | None = None
    long_ttl: bool = msgspec.field(name="lasting", default=False)
    """True if the entry is valid until we change the data; otherwise it gets the short TTL."""
    cost_secs: float = msgspec.field(name="cost", default=0)
    """The back end's execution time."""
    generated_at: float = field(default_factory=time.time)
    details: ToolDetails | None = None


class CypherTranslation(Struct, frozen=True):
    """The Cypher for a natural-language question."""

    cypher: str
    written_by: str
    is_new: bool


class QueryExecutor(Protocol):
    """The subset of `QueryAgent` that text2cypher calls, which avoids an import cycle."""

    settings: Settings

    async def get_entry(self, request: QueryRequest) -> tuple[CacheEntry, bool]: ...

    async def get_coalesced_entry(
        self, request: QueryRequest, coalescing_key: str
    ) -> CacheEntry: ...


class QueryError(HermesError):
    """A task failure, with the `error_kind` that is returned to the caller."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def get_error_kind(error: Exception) -> ErrorKind:
    match error:
        case QueryError():
            return error.kind
        case InvalidDataError():
            return "invalid"
        case NotPublished():
            return "no_data"
        case ServiceDown() | AuthenticationError():
            return "unavailable"
    return "failed"


def parse_task(fields: QueryTask | Mapping[str, Any]) -> QueryTask:
    field_values = msgspec.structs.asdict(fields) if isinstance(fields, QueryTask) else fields
    try:
        return msgspec.convert({k: v for k, v in field_values.items() if v is not None}, QueryTask)
    except msgspec.ValidationError as error:
        raise InvalidDataError(f"The task is not valid: {error}.") from None


def build_placeholder_task(fields: QueryTask | Mapping[str, Any]) -> QueryTask:
    """Build a task with only the identifying fields, for the error result of an invalid task."""
    field_values = msgspec.structs.asdict(fields) if isinstance(fields, QueryTask) else fields
    identifiers: dict[str, Any] = {
        name: str(field_values[name])
        for name in ("id", "source", "parent_id")
        if field_values.get(name)
    }
    return QueryTask(**identifiers)


def build_success_result(
    task: QueryTask,
    started_at: float,
    data: Any,
    truncated: bool,
    cached: bool,
    details: ToolDetails | None = None,
) -> QueryResult:
    """Build a result whose duration counts from `started_at`, a `time.perf_counter` value."""
    return QueryResult(
        id=task.id,
        source=task.source,
        ok=True,
        data=data,
        duration=time.perf_counter() - started_at,
        ts=time.time(),
        cached=cached,
        truncated=truncated,
        parent_id=task.parent_id,
        **(msgspec.structs.asdict(details) if details else {}),
    )


def build_failure_result(task: QueryTask, started_at: float, error: HermesError) -> QueryResult:
    empty_result = build_success_result(task, started_at, None, truncated=False, cached=False)
    return msgspec.structs.replace(
        empty_result, ok=False, error=str(error), error_kind=get_error_kind(error)
    )
