"""Compile shortestPath and allShortestPaths."""

from importlib.resources import files

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler import types, values
from hermes_pipelines.query.cypher.compiler.entities import (
    KEY_FIELDS,
    scan_nodes,
    scan_relationships,
)
from hermes_pipelines.query.cypher.compiler.paths import (
    PathSegment,
    RelationshipFilter,
    read_segment,
)
from hermes_pipelines.query.cypher.compiler.scope import QueryScope
from hermes_pipelines.query.cypher.compiler.select import SelectBuilder
from hermes_pipelines.query.cypher.label_inference import SchemaHop

_HOP_TYPE = (
    "STRUCT(from_label VARCHAR, from_id BIGINT, type VARCHAR, id BIGINT, "
    "to_label VARCHAR, to_id BIGINT)"
)


def join_shortest_paths(
    scope: QueryScope,
    path: syntax.PathPattern,
    hops: list[SchemaHop],
    build_conditions: RelationshipFilter,
) -> tuple[QueryScope, PathSegment]:
    """Search breadth-first between the bound ends of `path`, then trace the paths backwards."""
    minimum, maximum = path.elements[1].hops or (1, 1)
    if minimum > 1:
        raise InvalidDataError("The minimum length of a shortest path must be 0 or 1.")
    keys = [
        str(scope.select.add_column(scope.visible_variables[str(node.variable)].get_field(name)))
        for node in path.elements[::2]
        for name in KEY_FIELDS
    ]
    outer = scope.export_columns(SelectBuilder())
    select = SelectBuilder()
    edge_table, _, relationship, _ = scan_relationships({h.type: h for h in hops}.values(), select)
    node_table, node = scan_nodes(frozenset(hop.end for hop in hops), select)
    template = files(__package__).joinpath("shortest_paths.sql").read_text()
    sql = template.format(
        input=scope.select.format_select(),
        input_alias=scope.select.alias,
        pair=", ".join(keys),
        hop_type=_HOP_TYPE,
        frontier_lists=", ".join(
            f"list(node) FILTER (at_label = '{label}') AS \"{label}\""
            for label in sorted({hop.start for hop in hops})
        ),
        expansions=" UNION ALL ".join(
            _format_expansion(hop, relationship.type, build_conditions) for hop in hops
        ),
        hop_aggregate="list(hop)" if path.shortest == "all" else "[any_value(hop)]",
        edge_table=edge_table,
        relationship=relationship,
        node_table=node_table,
        node=node,
        minimum=minimum,
        maximum=2**31 if maximum is None else maximum,
    )
    outer.select.add_join(f"({sql}) AS {scope.select.alias}")
    return outer, read_segment(scope.select.alias, relationship.type, node.type)


def _format_expansion(
    hop: SchemaHop, relationship_type: types.CypherType, build_conditions: RelationshipFilter
) -> str:
    """Return a SELECT that follows `hop` from the frontier. An empty frontier skips its scan."""
    select = SelectBuilder()
    table, start, relationship, end = scan_relationships([hop], select)
    select.add_join(table)
    select.add_join(
        f'(SELECT unnest("{hop.start}", max_depth := 2) FROM frontier) AS origin',
        "INNER",
        f"origin.at_id = {start.get_field('_id')}",
    )
    select.conditions += build_conditions(values.coerce_value(relationship, relationship_type))
    keys = [str(entity.get_field(n)) for entity in (start, relationship, end) for n in KEY_FIELDS]
    hop_struct = f"row({', '.join(keys)})::{_HOP_TYPE}"
    return select.format_columns(
        ["origin.start_label", "origin.start_id", *keys[-2:], "origin.depth", hop_struct]
    )
