"""The static types of Cypher values, and their representation in DuckDB."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce

from hermes_pipelines.query.cypher.label_inference import NODE_LABELS, LabelSet, list_properties


@dataclass(frozen=True)
class CypherType:
    kind: str
    fields: tuple[tuple[str, "CypherType"], ...] = ()
    """A map's entries, an entity's columns, a list's `item`, or a mixed type's alternatives."""
    labels: LabelSet = frozenset()

    @property
    def item(self) -> "CypherType":
        return self.fields[0][1]

    @property
    def category(self) -> str:
        """The kind, with all numeric kinds as `number`. Only equal categories are comparable."""
        return "number" if self.kind in ("integer", "float", "amount") else self.kind

    @property
    def struct_fields(self) -> dict[str, "CypherType"]:
        """The fields of the STRUCT.

        A map's keys are positional, since DuckDB ignores case, and each has a presence flag.
        """
        if self.kind != "map":
            return dict(self.fields)
        fields = {"is_map": BOOLEAN}
        for index, (_, field_type) in enumerate(self.fields):
            fields |= {f"has{index}": BOOLEAN, f"value{index}": field_type}
        return fields

    @property
    def sql(self) -> str:
        if self.kind == "list":
            return f"{self.item.sql}[]"
        if self.kind in SCALAR_SQL_TYPES:
            return SCALAR_SQL_TYPES[self.kind]
        return f"STRUCT({', '.join(f'{n} {t.sql}' for n, t in self.struct_fields.items())})"


SCALAR_SQL_TYPES = {
    **dict.fromkeys(("null", "boolean"), "BOOLEAN"),
    **dict.fromkeys(("float", "amount", "number"), "DOUBLE"),
    "integer": "BIGINT",
    "string": "VARCHAR",
    "date": "DATE",
}
NULL, BOOLEAN, INTEGER, FLOAT, STRING, DATE = map(
    CypherType, ("null", "boolean", "integer", "float", "string", "date")
)
AMOUNT = CypherType("amount")
"""A float or the integer 0, such as a sum of floats. Division treats both alike."""
NUMBER = CypherType("number")
"""An integer in some rows and a float in others."""
DURATION = CypherType("duration", (("months", INTEGER), ("days", INTEGER)))
ENTITY_KINDS = ("node", "relationship")

_COLUMN_TYPES = {"text": STRING, "date": DATE, "flag": BOOLEAN, "count": INTEGER}
# A mixed value is a STRUCT with one non-null field. In this order, it sorts as in Neo4j.
_CATEGORY_ORDER = (
    *("map", *ENTITY_KINDS, "list", "path"),
    *("date", "duration", "string", "boolean", "number"),
)


def build_list_type(item: CypherType) -> CypherType:
    return CypherType("list", (("item", item),))


@cache
def build_entity_type(labels: LabelSet) -> CypherType:
    """Return the type of a node or relationship that has one of `labels`."""
    is_node = labels <= NODE_LABELS
    fields = {"_label": STRING, "_id": INTEGER}
    if not is_node:
        fields |= {"_source": INTEGER, "_target": INTEGER}
    for column in list_properties(labels):
        column_type = _COLUMN_TYPES.get(column.kind, FLOAT)
        fields[column.name] = unify_types([fields.get(column.name, NULL), column_type])
    return CypherType("node" if is_node else "relationship", tuple(fields.items()), labels)


def unify_types(types: Iterable[CypherType]) -> CypherType:
    """Return the narrowest type that represents the values of all `types`."""
    return reduce(_unify_pair, types, NULL)


def _unify_pair(left: CypherType, right: CypherType) -> CypherType:
    if left == right or NULL in (left, right):
        return right if left == NULL else left
    if left.category == right.category == "number":
        return AMOUNT if {left, right} == {FLOAT, AMOUNT} else NUMBER
    if left.kind == right.kind and left.labels:
        return build_entity_type(left.labels | right.labels)
    kind = left.kind if left.kind == right.kind else "mixed"
    first, second = (
        dict(side.fields) if side.kind == kind else {f"as_{side.category}": side}
        for side in (left, right)
    )
    names = sorted(first | second)
    if kind == "mixed":
        names.sort(key=lambda name: _CATEGORY_ORDER.index(name.removeprefix("as_")))
    return CypherType(
        kind, tuple((n, _unify_pair(first.get(n, NULL), second.get(n, NULL))) for n in names)
    )
