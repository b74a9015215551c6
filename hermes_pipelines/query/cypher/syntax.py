"""The abstract syntax tree. Nodes compare by structure, regardless of source formatting."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


class SyntaxNode:
    def iter_children(self) -> Iterator["SyntaxNode"]:
        for value in vars(self).values():
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, SyntaxNode):
                    yield item

    def iter_nodes(self) -> Iterator["SyntaxNode"]:
        yield self
        for child in self.iter_children():
            yield from child.iter_nodes()


class ExpressionNode(SyntaxNode):
    pass


@dataclass(frozen=True)
class LiteralValue(ExpressionNode):
    value: Any
    kind: type = field(init=False)
    """Distinguishes 1, 1.0 and true, which compare equal in Python."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", type(self.value))


@dataclass(frozen=True)
class ParameterReference(ExpressionNode):
    name: str


@dataclass(frozen=True)
class VariableReference(ExpressionNode):
    name: str


@dataclass(frozen=True)
class PropertyAccess(ExpressionNode):
    subject: ExpressionNode
    name: str


@dataclass(frozen=True)
class ListLiteral(ExpressionNode):
    items: tuple[ExpressionNode, ...]


@dataclass(frozen=True)
class MapLiteral(ExpressionNode):
    keys: tuple[str, ...]
    values: tuple[ExpressionNode, ...]
    subject: ExpressionNode | None = None
    """The `n` of the map projection `n {.name}`."""
    has_all_properties: bool = False
    """True if the map projection includes `.*`."""


@dataclass(frozen=True)
class OperatorExpression(ExpressionNode):
    operator: str
    """In upper case; `[]` is indexing and `[..]` slicing."""
    operands: tuple[ExpressionNode, ...]


@dataclass(frozen=True)
class FunctionCall(ExpressionNode):
    name: str
    """In lower case. `count(*)` has no arguments."""
    arguments: tuple[ExpressionNode, ...]
    distinct: bool = False


@dataclass(frozen=True)
class CaseExpression(ExpressionNode):
    conditions: tuple[ExpressionNode, ...]
    results: tuple[ExpressionNode, ...]
    """One per condition, followed by the ELSE result."""


@dataclass(frozen=True)
class LabelExpression(SyntaxNode):
    operator: str
    """`&`, `|`, `!` or `%`."""
    operands: tuple["LabelExpression | str", ...]


@dataclass(frozen=True)
class LabelPredicate(ExpressionNode):
    subject: ExpressionNode
    labels: LabelExpression


@dataclass(frozen=True)
class ListIteration(ExpressionNode):
    kind: str
    """`list` for a comprehension, else `any`, `all`, `none`, `single` or `reduce`."""
    variable: str
    source: ExpressionNode
    where: ExpressionNode | None
    result: ExpressionNode | None
    accumulator: str | None = None
    initial: ExpressionNode | None = None


@dataclass(frozen=True)
class SubqueryExpression(ExpressionNode):
    kind: str
    """EXISTS, COUNT, COLLECT (also `[pattern | x]`), PATTERN (a bare one) or PATH (shortest)."""
    query: "CypherQuery"


@dataclass(frozen=True)
class PatternElement(SyntaxNode):
    """A node in a pattern, or a relationship if `direction` is set."""

    variable: str | None
    labels: LabelExpression | None
    properties: MapLiteral | None
    where: ExpressionNode | None
    direction: str | None = None
    """`->`, `<-` or `-`."""
    hops: tuple[int, int | None] | None = None


@dataclass(frozen=True)
class PathPattern(SyntaxNode):
    elements: tuple[PatternElement, ...]
    """Alternating nodes and relationships."""
    variable: str | None = None
    shortest: str | None = None
    """`one` or `all`."""
    where: ExpressionNode | None = None
    """The predicate inside a quantified group."""


@dataclass(frozen=True)
class MatchClause(SyntaxNode):
    paths: tuple[PathPattern, ...]
    where: ExpressionNode | None
    optional: bool = False
    quantified: bool = False
    """True for a quantified group such as `((a)-->(b)){1,3}`; `paths` then lists each segment."""


@dataclass(frozen=True)
class UnwindClause(SyntaxNode):
    source: ExpressionNode
    variable: str


@dataclass(frozen=True)
class ProjectionItem(SyntaxNode):
    value: ExpressionNode
    name: str


@dataclass(frozen=True)
class SortKey(SyntaxNode):
    value: ExpressionNode
    descending: bool


@dataclass(frozen=True)
class ProjectionClause(SyntaxNode):
    """A WITH or RETURN clause."""

    items: tuple[ProjectionItem, ...]
    returns: bool = True
    star: bool = False
    distinct: bool = False
    order: tuple[SortKey, ...] = ()
    skip: ExpressionNode | None = None
    limit: ExpressionNode | None = None
    where: ExpressionNode | None = None


@dataclass(frozen=True)
class CypherQuery(SyntaxNode):
    """A statement, or the body of `CALL { }`."""

    branches: tuple["UnionBranch", ...]
    distinct: bool = False
    """True if the branches are joined by UNION, not UNION ALL."""
    imports: tuple[str, ...] | None = None
    """The variables in `CALL (a, b) { }`, or `*`."""
    optional: bool = False


@dataclass(frozen=True)
class UnionBranch(SyntaxNode):
    clauses: tuple[MatchClause | UnwindClause | ProjectionClause | CypherQuery, ...]
