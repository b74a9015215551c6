"""Describe an external graph from a sample of its schema, and validate Cypher against it.

A sample can miss rare or new elements, so each apparent mismatch is confirmed by a query.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.contract import QueryError, get_error_kind
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.tokens import quote_name
from hermes_pipelines.query.graph import guard
from hermes_pipelines.query.text2cypher import entity_lookup
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.stores.graph.neo4j import get_query_server
from hermes_pipelines.stores.graph.neo4j_sampling import SchemaSample, get_schema_sample


class ExternalGraphSchema:
    """Same interface as `HoldingsGraphSchema`. Call `fetch_prompt_data` before validating."""

    notes = "The graph's labels, relationships and properties are in the data block."

    def __init__(self, graph: AgentGraphReader) -> None:
        self._graph = graph
        self._sample = SchemaSample({}, {}, set())

    async def fetch_prompt_data(self, question: str) -> dict[str, Any]:
        settings = self._graph.settings
        server = get_query_server(settings)
        assert server
        sample = self._sample = await asyncio.to_thread(get_schema_sample, settings, server)
        lookup_properties = {
            label: sorted(keys & {"id", "code", "name"})
            for label, keys in sorted(sample.properties_by_label.items())
            if "name" in keys
        }
        names = sample.properties_by_label.keys() | sample.properties_by_type.keys()
        return {
            "relationships": _format_relationships(sample.relationships),
            "properties": {
                _format_name(name): sorted(map(_format_name, self._get_properties(name)))
                for name in sorted(names)
            },
            "names": await entity_lookup.find_entities_by_name(
                self._graph, question, lookup_properties
            ),
        }

    async def validate_cypher(self, cypher: str) -> None:
        nodes = list(guard.parse_read_only_query(cypher).query.iter_nodes())
        labels_by_variable: dict[str | None, set[str]] = defaultdict(set)
        for node in nodes:
            if isinstance(node, syntax.PatternElement):
                for name in sorted(_collect_labels(node.labels)):
                    await self._check_name(name)
                if node.variable:
                    labels_by_variable[node.variable] |= _collect_labels(node.labels)

        def get_candidate_labels(element: syntax.PatternElement) -> set[str]:
            return _collect_labels(element.labels) or labels_by_variable[element.variable]

        for node in nodes:
            match node:
                case syntax.PropertyAccess(syntax.VariableReference(name), key) if (
                    labels_by_variable[name]
                ):
                    await self._check_property(labels_by_variable[name], key)
                case syntax.PatternElement(properties=syntax.MapLiteral(keys)):
                    for key in keys:
                        await self._check_property(get_candidate_labels(node), key)
                case syntax.PathPattern(elements):
                    for index in range(1, len(elements), 2):
                        await self._check_relationship(
                            elements[index],
                            *map(get_candidate_labels, elements[index - 1 : index + 2]),
                        )

    def _get_properties(self, name: str) -> set[str]:
        sample = self._sample
        return {*sample.properties_by_label.get(name, ()), *sample.properties_by_type.get(name, ())}

    async def _check_name(self, name: str) -> None:
        if not (
            name in self._sample.properties_by_label
            or name in self._sample.properties_by_type
            or await self._has_element({name})
        ):
            raise InvalidDataError(f"The graph has no label or relationship type {name!r}.")

    async def _check_property(self, owners: set[str], key: str) -> None:
        """Check that one of `owners` has `key`. Empty `owners` stand for any label or type."""
        names = owners or {*self._sample.properties_by_label, *self._sample.properties_by_type}
        if not (
            any(key in self._get_properties(name) for name in names)
            or await self._has_element(owners, f"WHERE x.{quote_name(key)} IS NOT NULL")
        ):
            raise InvalidDataError(f"{' or '.join(sorted(names))} has no property {key!r}.")

    async def _check_relationship(
        self, edge: syntax.PatternElement, left: set[str], types: set[str], right: set[str]
    ) -> None:
        if edge.hops:
            return
        candidates = [row for row in self._sample.relationships if not types or row[1] in types]
        directions = [(left, right)] * (edge.direction != "<-")
        directions += [(right, left)] * (edge.direction != "->")
        for starts, ends in directions:
            if any(
                (not starts or start in starts) and (not ends or end in ends)
                for start, _, end in candidates
            ):
                return
        for starts, ends in directions:
            if await self._has_match(
                f"(a{_format_labels(starts)})-[r{_format_labels(types)}]->(b{_format_labels(ends)})"
            ):
                return
        raise InvalidDataError(
            "The graph has no such relationship. Check the direction: it has "
            f"{', '.join(_format_relationships(candidates))}."
        )

    async def _has_element(self, names: set[str], condition: str = "") -> bool:
        """Return whether a node or relationship `x` with one of `names` meets `condition`."""
        element = f"x{_format_labels(names)}"
        return await self._has_match(f"({element}) {condition}") or await self._has_match(
            f"()-[{element}]->() {condition}"
        )

    async def _has_match(self, pattern: str) -> bool:
        try:
            return bool(await self._graph.fetch_rows(f"MATCH {pattern} RETURN 1 AS one LIMIT 1"))
        except QueryError as error:
            if get_error_kind(error) == "timeout":  # no match within the query timeout
                return False
            raise


def _collect_labels(labels: syntax.LabelExpression | str | None) -> set[str]:
    if isinstance(labels, syntax.LabelExpression):
        return set().union(*map(_collect_labels, labels.operands))
    return {labels} if labels else set()


def _format_name(name: str) -> str:
    return name if name.isidentifier() else quote_name(name)


def _format_labels(names: set[str]) -> str:
    return f":{'|'.join(map(quote_name, sorted(names)))}" if names else ""


def _format_relationships(relationships: Iterable[tuple[str, str, str]]) -> list[str]:
    return ["(:{})-[:{}]->(:{})".format(*map(_format_name, row)) for row in sorted(relationships)]
