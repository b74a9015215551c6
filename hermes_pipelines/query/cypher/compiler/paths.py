"""Compile variable-length relationships."""

from collections.abc import Callable, Iterator
from importlib.resources import files
from itertools import combinations
from typing import NamedTuple

from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler import types, values
from hermes_pipelines.query.cypher.compiler.comparisons import build_membership_test
from hermes_pipelines.query.cypher.compiler.entities import (
    KEY_FIELDS,
    EntityValue,
    format_same_entity,
    scan_nodes,
    scan_relationships,
)
from hermes_pipelines.query.cypher.compiler.select import SelectBuilder
from hermes_pipelines.query.cypher.compiler.values import SqlValue, build_unsupported_error
from hermes_pipelines.query.cypher.label_inference import LabelSet, SchemaHop

MAX_HOPS = 30
MAX_JOINS = 1000

_Route = tuple[SchemaHop, ...]
RelationshipFilter = Callable[[SqlValue], list[str]]


class PathSegment(NamedTuple):
    relationships: SqlValue
    nodes: SqlValue
    """The nodes after the first."""


def join_variable_length(
    select: SelectBuilder,
    element: syntax.PatternElement,
    hops: list[SchemaHop],
    ends: list[tuple[LabelSet, SqlValue | None]],
    build_conditions: RelationshipFilter,
    needs_nodes: bool,
) -> tuple[EntityValue, PathSegment, EntityValue]:
    """Join one chain of tables for each route through the schema.

    `ends` has the labels of both end nodes, and the node if it is bound. A recursive CTE would
    materialize every partial path, so it is used only where the routes are too many to unroll.
    """
    (start_labels, _), (end_labels, _) = ends
    relationship_type = types.build_entity_type(frozenset(hop.type for hop in hops))
    node_type = types.build_entity_type(frozenset(hop.end for hop in hops))
    list_types = types.build_list_type(relationship_type), types.build_list_type(node_type)

    def format_route(label: str, route: _Route) -> str:
        branch = SelectBuilder()
        nodes, relationships = _join_route(branch, label, route)
        for relationship in relationships:
            branch.conditions += build_conditions(
                values.coerce_value(relationship, relationship_type)
            )
        columns = []
        for (_, bound_node), node in zip(ends, (nodes[0], nodes[-1]), strict=True):
            branch.conditions += [format_same_entity(bound_node, node)] if bound_node else []
            columns += [node.get_field(name) for name in KEY_FIELDS]
        for items, list_type in zip(
            (relationships, nodes[1:] * needs_nodes), list_types, strict=True
        ):
            coerced = ", ".join(str(values.coerce_value(item, list_type.item)) for item in items)
            columns.append(SqlValue(f"[{coerced}]::{list_type.sql}", list_type))
        return branch.format_columns(columns)

    routes = _list_routes(element, hops, start_labels, end_labels)
    if routes is None:
        sql = _format_trails(element, hops, ends, build_conditions)
    elif routes:
        sql = " UNION ALL ".join(format_route(*route) for route in routes)
    else:
        sql = f"{format_route(min(start_labels), ())} LIMIT 0"
    alias = values.generate_name("route")
    select.add_join(
        f"LATERAL ({sql}) "
        f"AS {alias}(start_label, start_id, end_label, end_id, relationships, nodes)"
    )
    start, end = (
        EntityValue(labels, {n: f"{alias}.{side}{n}" for n in KEY_FIELDS}, select, False)
        for side, labels in (("start", start_labels), ("end", end_labels))
    )
    return start, read_segment(alias, relationship_type, node_type), end


def _list_routes(
    element: syntax.PatternElement,
    hops: list[SchemaHop],
    start_labels: LabelSet,
    end_labels: LabelSet,
) -> list[tuple[str, _Route]] | None:
    """Return each start label with each of its routes, or None if they exceed MAX_JOINS."""
    assert element.hops
    minimum, maximum = element.hops
    candidates = (
        (label, route)
        for label in sorted(start_labels)
        for route in _iter_routes(label, hops, MAX_HOPS if maximum is None else maximum)
    )
    routes, join_count = [], 0
    for index, (label, route) in enumerate(candidates):
        if len(route) >= minimum and (route[-1].end if route else label) in end_labels:
            routes.append((label, route))
            join_count += len(route)
        if len(route) == MAX_HOPS or join_count > MAX_JOINS or index > 100 * MAX_JOINS:
            if maximum is None:
                raise build_unsupported_error(
                    "a variable-length relationship with no direction or bound",
                    "give it a direction, types or a low bound, as in -[*1..4]-",
                )
            return None
    return routes


def _format_trails(
    element: syntax.PatternElement,
    hops: list[SchemaHop],
    ends: list[tuple[LabelSet, SqlValue | None]],
    build_conditions: RelationshipFilter,
) -> str:
    """Return a recursive query that extends paths from a bound end, one hop at a time."""
    (start_labels, bound_start), (end_labels, bound_end) = ends
    origin = bound_start or bound_end
    assert element.hops and origin
    select = SelectBuilder()
    table, start, relationship, end = scan_relationships(hops, select)
    source, target = (start, end) if bound_start else (end, start)
    select.add_join("trails AS trail")
    select.add_join(table)
    visited = SqlValue("trail.relationships", types.build_list_type(relationship.type))
    select.conditions += [
        *(f"{source.get_field(name)} = trail.at{name}" for name in KEY_FIELDS),
        f"NOT {build_membership_test(relationship, visited)}",
        *build_conditions(relationship),
    ]
    reversed_columns = (
        "at_label, at_id, origin_label, origin_id, list_reverse(relationships), list_reverse(nodes)"
    )
    template = files(__package__).joinpath("trails.sql").read_text()
    return template.format(
        origin=", ".join(str(origin.get_field(name)) for name in KEY_FIELDS),
        target=target.columns,
        relationship=relationship,
        node=str(end),  # before `sources`, since it joins the node's table
        node_type=end.type.sql,
        sources=select.format_sources(),
        conditions=select.format_conditions(),
        forward_columns="*" if bound_start else reversed_columns,
        minimum=element.hops[0],
        maximum=element.hops[1],
        start_labels="', '".join(sorted(start_labels)),
        end_labels="', '".join(sorted(end_labels)),
    )


def _iter_routes(label: str, hops: list[SchemaHop], limit: int) -> Iterator[_Route]:
    yield ()
    for hop in hops if limit else ():
        if hop.start == label:
            yield from (
                (hop, *rest) for rest in _iter_routes(hop.end, hops, min(limit, MAX_HOPS) - 1)
            )


def _join_route(
    select: SelectBuilder, label: str, route: _Route
) -> tuple[list[EntityValue], list[EntityValue]]:
    if not route:
        table, node = scan_nodes(frozenset({label}), select)
        select.add_join(table)
        return [node], []
    nodes: list[EntityValue] = []
    relationships = []
    for hop in route:
        table, start, relationship, end = scan_relationships([hop], select)
        select.add_join(table)
        select.conditions += [format_same_entity(nodes[-1], start)] if nodes else []
        nodes = [*(nodes or [start]), end]
        relationships.append(relationship)
    select.conditions += [
        f"NOT {format_same_entity(a, b)}"
        for a, b in combinations(relationships, 2)
        if a.type == b.type
    ]
    return nodes, relationships


def read_segment(alias: str, *item_types: types.CypherType) -> PathSegment:
    return PathSegment(
        *(
            SqlValue(f"{alias}.{name}", types.build_list_type(item_type))
            for name, item_type in zip(PathSegment._fields, item_types, strict=True)
        )
    )
