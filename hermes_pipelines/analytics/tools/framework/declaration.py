"""The declaration of a tool, from which its task, route, skills and documentation derive."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from hermes_pipelines.schemas import Column, Row, Table

if TYPE_CHECKING:
    import duckdb

    from hermes_pipelines.analytics.tools.framework.session import ToolSession

ParameterKind = Literal["fund", "period", "security", "issuer", "portfolio", "text", "object"]


@dataclass(frozen=True)
class ToolParameter:
    """A parameter. Its kind determines the variables that the tool's SQL can use.

    - `fund`: `$NAME_id`, and the filing's `$NAME_filing_key`, `$NAME_period`, `$NAME_net_assets`.
      `query_table($NAME_positions)` has the filing's positions among others. It is faster than
      `lake.positions`, but lacks `_issuer` and the amounts that need exchange rates.
    - `period`: none. It selects the filing of the parameter `fund`.
    - `security`: `$security_node_id`, which is `lake.securities._id`.
    - `issuer`: `$issuer_node_ids`, a list of `lake.issuers._id`.
    - `portfolio`: the parallel lists `$NAME_fund_ids`, `$NAME_filing_keys` and `$NAME_amounts`.
    - `text` and `object`: `$NAME`.

    The variables of an omitted parameter are null.
    """

    name: str
    kind: ParameterKind
    meaning: str
    required: bool = True
    choices: tuple[str, ...] = ()
    default: str | None = None


FUND = ToolParameter("fund", "fund", "A fund id, share class id, name or ticker")
PERIOD = ToolParameter(
    "period",
    "period",
    "The filing's date, month (2025-06) or quarter (2025Q2). Defaults to the latest",
    required=False,
)
SECURITY = ToolParameter("security", "security", "An ISIN, CUSIP or ticker", required=False)
ISSUER = ToolParameter("issuer", "issuer", "An issuer's LEI or name", required=False)


@dataclass
class ToolCall:
    """One call with its arguments resolved. A tool's `prepare` function may modify it."""

    session: "ToolSession"
    arguments: dict[str, Any]
    sql: str
    variables: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    """Returned beside the rows: what the arguments resolved to, and the dates covered."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the result's `note`."""
    connection: "duckdb.DuckDBPyConnection | None" = None
    """Runs `sql` in place of the query database."""
    exit_stack: ExitStack = field(default_factory=ExitStack)
    """Closed after the last row is read."""

    def fetch_rows(self, query: str) -> list[Row]:
        """Run SQL text with this call's variables on the query database."""
        return self.session.fetch_rows(query, **self.variables)

    def run_script(self, file_name: str) -> None:
        """Run the statements of a SQL file with this call's variables."""
        self.session.run_script(file_name, self.variables)


@dataclass(frozen=True, kw_only=True)
class LakeTool:
    """A tool. Its SQL is one SELECT over the schema `lake`, in the file `<name>.sql`."""

    name: str
    description: str
    parameters: tuple[ToolParameter, ...]
    rows: Table
    order_by: str
    """The default ORDER BY list, over any columns of the SQL. It must be a total order."""
    exactly_one_of: tuple[str, ...] = ()
    """Optional parameters of which a call must give exactly one."""
    setup_files: tuple[str, ...] = ()
    """SQL files in `analytics/tools/` or `analytics/sql/` that create macros or lookup tables.

    Each runs once per connection, after `macros.sql`.
    """
    facts: tuple[Column, ...] = ()
    """The facts that `prepare` adds."""
    prepare: Callable[[ToolCall], None] | None = None
    """Runs before the SQL, to add variables, facts or notes, or to raise InvalidDataError."""
    uses_current_view: bool = False
    """If true, the facts state the current view's fund count and dates."""
    is_cacheable: bool = True
    """False if the result depends on anything but the query database."""
