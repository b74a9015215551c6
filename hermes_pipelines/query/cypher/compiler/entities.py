"""Nodes and relationships as separate columns, and the tables that they are read from."""

from collections.abc import Iterable
from functools import cache

from hermes_pipelines.query.cypher.compiler import types
from hermes_pipelines.query.cypher.compiler.select import SelectBuilder
from hermes_pipelines.query.cypher.compiler.values import (
    NULL_VALUE,
    SqlValue,
    build_struct,
    coerce_value,
    generate_name,
    propagate_null,
)
from hermes_pipelines.query.cypher.label_inference import LabelSet, SchemaHop

KEY_FIELDS = ("_label", "_id")


class EntityValue(SqlValue):
    """A node or relationship. It becomes a STRUCT only where it is used as a whole.

    A node may have only its key in `columns`. Reading a property then joins its table to `select`.
    """

    def __init__(
        self, labels: LabelSet, columns: dict[str, str], select: SelectBuilder, is_nullable: bool
    ) -> None:
        super().__init__("", types.build_entity_type(labels))
        self.columns, self.select, self.is_nullable = columns, select, is_nullable
        if len(labels) == 1:
            columns["_label"] = f"'{min(labels)}'"

    def __str__(self) -> str:
        struct = build_struct({n: self.get_field(n) for n, _ in self.type.fields}, self.type)
        return str(propagate_null(struct, self.type, self) if self.is_nullable else struct)

    @property
    def null_test(self) -> str:
        return f"({self.columns['_id']} IS NULL)"

    def get_field(self, name: str) -> SqlValue:
        if name not in self.columns:
            table, node = scan_nodes(self.type.labels, self.select)
            join = "LEFT" if self.is_nullable else "INNER"
            self.select.add_join(table, join, format_same_entity(self, node))
            self.columns = node.columns | self.columns
        return SqlValue(self.columns[name], self.type.struct_fields[name])


def format_same_entity(left: SqlValue, right: SqlValue) -> str:
    """Return SQL that is true if both are the same entity. An id is unique only in its label."""
    names = KEY_FIELDS[len(left.type.labels | right.type.labels) == 1 :]
    return f"({' AND '.join(f'{left.get_field(n)} = {right.get_field(n)}' for n in names)})"


def get_identity(value: SqlValue) -> SqlValue:
    """Return the cheapest expression that distinguishes values as `value` does."""
    if not value.type.labels:
        return value
    if len(value.type.labels) == 1:
        return value.get_field("_id")
    key = build_struct({name: value.get_field(name) for name in KEY_FIELDS}, value.type)
    return propagate_null(key, value.type, value)


def export_value(
    value: SqlValue, inner: SelectBuilder, outer: SelectBuilder, key_only: bool = False
) -> SqlValue:
    """Select `value` in `inner`, and return it as `outer` refers to it."""
    key_only = key_only and value.type.kind == "node"
    if not (key_only or isinstance(value, EntityValue)):
        return inner.add_column(value)
    names = value.columns if isinstance(value, EntityValue) and not key_only else KEY_FIELDS
    columns = {name: str(inner.add_column(value.get_field(name))) for name in names}
    is_nullable = not isinstance(value, EntityValue) or value.is_nullable
    return EntityValue(value.type.labels, columns, outer, is_nullable)


def scan_nodes(labels: LabelSet, select: SelectBuilder) -> tuple[str, EntityValue]:
    """Return an aliased table of the nodes with `labels`, and its node."""
    if len(labels) == 1:
        return _alias_table(f'graph."{min(labels)}"', labels, select)
    tables = (_format_table(label, labels) for label in sorted(labels))
    return _alias_table(f"({' UNION ALL '.join(tables)})", labels, select)


def scan_relationships(
    hops: Iterable[SchemaHop], select: SelectBuilder
) -> tuple[str, EntityValue, EntityValue, EntityValue]:
    """Return an aliased table of `hops`, and its start node, relationship and end node."""
    hops = sorted(hops)
    start_labels, labels, end_labels, _ = map(frozenset[str], zip(*hops, strict=True))
    ends = {True: ("_source", "_target"), False: ("_target", "_source")}
    if len(hops) == 1:
        source, id_columns = f'graph."{hops[0].type}"', ends[hops[0].is_outgoing]
    else:
        template = (
            ", '{0.start}' AS _start_label, '{0.end}' AS _end_label, {1} AS _start, {2} AS _end"
        )
        tables = (
            _format_table(hop.type, labels, template.format(hop, *ends[hop.is_outgoing]))
            for hop in hops
        )
        source, id_columns = f"({' UNION ALL '.join(tables)})", ("_start", "_end")
    table, relationship = _alias_table(source, labels, select)
    alias = table.rpartition(" ")[2]
    start, end = (
        EntityValue(
            node_labels,
            {"_label": f"{alias}.{name}_label", "_id": f"{alias}.{name}"},
            select,
            False,
        )
        for node_labels, name in zip((start_labels, end_labels), id_columns, strict=True)
    )
    return table, start, relationship, end


def _alias_table(source: str, labels: LabelSet, select: SelectBuilder) -> tuple[str, EntityValue]:
    alias = generate_name("table")
    columns = {name: f'{alias}."{name}"' for name, _ in types.build_entity_type(labels).fields}
    return f"{source} AS {alias}", EntityValue(labels, columns, select, False)


@cache
def _format_table(label: str, labels: LabelSet, extra_columns: str = "") -> str:
    """Return a SELECT of the table `label`, with the columns of all `labels`."""
    own_fields = types.build_entity_type(frozenset({label})).fields
    values = {name: SqlValue(f'"{name}"', field_type) for name, field_type in own_fields}
    values["_label"] = SqlValue(f"'{label}'", types.STRING)
    columns = ", ".join(
        f'{coerce_value(values.get(name, NULL_VALUE), field_type)} AS "{name}"'
        for name, field_type in types.build_entity_type(labels).fields
    )
    return f'SELECT {columns}{extra_columns} FROM graph."{label}"'
