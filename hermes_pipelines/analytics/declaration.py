"""The declaration of an aggregate, from which its asset, lineage, payload and checks derive."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from hermes_pipelines.schemas import Column, Table
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import InputTable, LakeSnapshot

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

Result = dict[str, Any]
"""Maps each table name to its rows (`rows` is the main table), and each fact name to its value."""


class NoInputError(Exception):
    """A required input is not loaded. The message says what to load."""


@dataclass(frozen=True)
class AggregateCheck:
    name: str
    description: str
    find_differences: Callable[["Workspace", Result], list[str]]
    """Returns one message per error in a staged result; an empty list means that it passes."""


@dataclass(frozen=True)
class Chart:
    title: str
    kind: Literal["quarters", "ranking"]
    """`quarters`: bars by quarter or month, stacked by `series`. `ranking`: one bar per row."""
    label: str
    value: str
    series: str | None = None
    table: str = "rows"
    details: tuple[str, ...] = ()
    """Additional columns to print next to a ranking's bars."""


@dataclass(frozen=True)
class FilingBreakdown:
    """How the rows of one table split by filing, for the tool `contributors`."""

    table: str
    query: str
    """SQL text or a file name. Returns `filing_key`, the table's key columns and the amounts.

    It may use the requested row's key columns as `$variables`.
    """
    measures: dict[str, str]
    """By published column, the SQL expression that it sums. The first is the default."""
    prepare: Callable[["Workspace"], object] | None = None
    """Creates the relations that `query` reads. Defaults to the aggregate's `compute`."""


@dataclass(frozen=True)
class DeliveryOptions:
    alias: str | None = None
    """A second Redis key that receives the same value."""
    ttl: int | None = None


@dataclass(frozen=True, kw_only=True)
class AggregateSpec:
    """What a reader needs to know about an aggregate. It has no code, so it can be published."""

    name: str
    description: str
    key: str
    rows: Table
    chart: Chart
    extra_tables: tuple[Table, ...] = ()
    """Additional tables in the payload."""
    facts: tuple[Column, ...] = ()
    """Scalar values in the payload."""
    bare_array: bool = False
    """If true, `key` holds only the rows, and `<key>:meta` holds the rest of the payload."""
    schema_version: int = 1

    @property
    def tables(self) -> tuple[Table, ...]:
        return (self.rows, *self.extra_tables)


@dataclass(frozen=True, kw_only=True)
class Aggregate(AggregateSpec):
    inputs: tuple[InputTable, ...]
    compute: Callable[["Workspace"], Result]
    checks: tuple[AggregateCheck, ...]
    breakdowns: tuple[FilingBreakdown, ...] = ()
    """One for each table whose rows are sums over filings."""
    upstream_assets: tuple[str, ...] = ()
    """Assets that it depends on, in addition to the lake tables in `inputs`."""
    get_variant: Callable[[Settings, LakeSnapshot], Any] = lambda settings, lake: None
    """Returns any other JSON-serializable input. `compute` reads it from `Workspace.variant`."""
    get_delivery_options: Callable[[Settings], DeliveryOptions] = lambda settings: DeliveryOptions()
