"""Infer which labels and relationship types of our schema each pattern element can have."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.syntax import LabelExpression, PathPattern, PatternElement
from hermes_pipelines.schemas import Column
from hermes_pipelines.stores.graph import schema

LabelSet = frozenset[str]
"""Node labels, or relationship types."""

_SCHEMA_BY_LABEL: dict[str, schema.NodeType | schema.RelationshipType] = {
    **{node.name: node for node in schema.NODES},
    **{edge.name: edge for edge in schema.RELATIONSHIPS},
}
NODE_LABELS = frozenset(node.name for node in schema.NODES)
ALL_LABELS = frozenset(_SCHEMA_BY_LABEL)
RELATIONSHIP_TYPES = ALL_LABELS - NODE_LABELS


class SchemaHop(NamedTuple):
    start: str
    type: str
    end: str
    is_outgoing: bool


def list_schema_hops(element: PatternElement, types: LabelSet) -> list[SchemaHop]:
    """Return the ways to traverse a relationship of `types` in the direction of `element`."""
    edges = [edge for edge in schema.RELATIONSHIPS if edge.name in types]
    outgoing = [SchemaHop(edge.source.name, edge.name, edge.target.name, True) for edge in edges]
    incoming = [SchemaHop(edge.target.name, edge.name, edge.source.name, False) for edge in edges]
    return outgoing * (element.direction != "<-") + incoming * (element.direction != "->")


def list_properties(labels: LabelSet) -> list[Column]:
    return [column for name in sorted(labels) for column in _SCHEMA_BY_LABEL[name].properties]


def find_property_columns(labels: LabelSet, name: str) -> list[Column]:
    """Return the property `name` of each label that has it. Raise InvalidDataError if none does."""
    all_properties = list_properties(labels)
    if matching_columns := [column for column in all_properties if column.name == name]:
        return matching_columns
    owners = [
        label
        for label in sorted(ALL_LABELS)
        if name in _get_column_names(_SCHEMA_BY_LABEL[label].properties)
    ]
    owner_hint = f" {name} is a property of {' and '.join(owners)}." if owners else ""
    cause = f"{' or '.join(sorted(labels))} has no property {name!r}.{owner_hint}"
    raise _build_unknown_name_error(cause, name, _get_column_names(all_properties))


def evaluate_label_expression(
    labels: LabelExpression | str | None, candidates: LabelSet
) -> LabelSet:
    """Return the `candidates` that match a label expression. Each of our nodes has one label."""
    if labels is None:
        return candidates
    if isinstance(labels, str):
        if labels not in candidates:
            kind = "relationship type" if candidates == RELATIONSHIP_TYPES else "label"
            raise _build_unknown_name_error(
                f"The graph has no {kind} {labels!r}.", labels, candidates
            )
        return frozenset({labels})
    operands = [evaluate_label_expression(operand, candidates) for operand in labels.operands]
    if labels.operator == "|":
        return frozenset().union(*operands)
    return (
        candidates - operands[0] if labels.operator == "!" else candidates.intersection(*operands)
    )


def infer_pattern_labels(
    paths: Sequence[PathPattern], bound_labels: Mapping[str, LabelSet]
) -> list[tuple[PatternElement, LabelSet]]:
    """Return each element in order with its possible labels.

    They are narrowed by its label expression, its neighbours and other uses of its variable.
    """
    elements = [element for path in paths for element in path.elements]
    keys: list[str | int] = [element.variable or index for index, element in enumerate(elements)]
    labels_by_key: dict[str | int, LabelSet] = dict(bound_labels.items())
    for key, element in zip(keys, elements, strict=True):
        accepted = evaluate_label_expression(
            element.labels, RELATIONSHIP_TYPES if element.direction else NODE_LABELS
        )
        labels_by_key[key] = labels_by_key.get(key, accepted) & accepted
        if not labels_by_key[key]:
            raise InvalidDataError(
                f"Nothing can match ({element.variable or ''}): each node has one label, and each "
                "relationship one type. For either of two, write (n:Fund|Issuer)."
            )
    previous_labels = None
    while previous_labels != labels_by_key:
        previous_labels = dict(labels_by_key)
        for index, element in enumerate(elements):
            if element.direction:
                hop_keys = keys[index - 1 : index + 2]
                labels_by_key |= zip(
                    hop_keys,
                    _narrow_hop(element, *(labels_by_key[key] for key in hop_keys)),
                    strict=True,
                )
    return [(element, labels_by_key[key]) for key, element in zip(keys, elements, strict=True)]


def _narrow_hop(
    element: PatternElement, left: LabelSet, types: LabelSet, right: LabelSet
) -> tuple[LabelSet, LabelSet, LabelSet]:
    hops = {hop[:3] for hop in list_schema_hops(element, types)}
    if element.hops:
        reached = set(left)
        for _ in NODE_LABELS:
            reached |= {end for start, _, end in hops if start in reached}
        if reached & right:
            return left, types, right
    elif matching_hops := [hop for hop in hops if hop[0] in left and hop[2] in right]:
        starts, names, ends = map(frozenset, zip(*matching_hops, strict=True))
        return starts, names, ends
    edges = [edge for edge in schema.RELATIONSHIPS if edge.name in types]
    arrow = f"-[{_format_labels(types)}]-"
    arrow = {"->": f"{arrow}>", "<-": f"<{arrow}"}.get(str(element.direction), arrow)
    raise InvalidDataError(
        f"The graph has no ({_format_labels(left)}){arrow}({_format_labels(right)}). "
        f"Check the direction: it has {', '.join(edge.pattern for edge in edges)}."
    )


def _format_labels(labels: LabelSet) -> str:
    return "" if labels in (NODE_LABELS, RELATIONSHIP_TYPES) else ":" + "|".join(sorted(labels))


def _get_column_names(columns: Iterable[Column]) -> set[str]:
    return {column.name for column in columns}


def _build_unknown_name_error(
    cause: str, name: str, known_names: Iterable[str]
) -> InvalidDataError:
    names_by_lowercase = {option.lower(): option for option in sorted(known_names)}
    close_matches = get_close_matches(name.lower(), names_by_lowercase, n=1)
    suggestion = f" Did you mean {names_by_lowercase[close_matches[0]]}?" if close_matches else ""
    return InvalidDataError(
        f"{cause}{suggestion} It has: {', '.join(names_by_lowercase.values()) or 'none'}."
    )
