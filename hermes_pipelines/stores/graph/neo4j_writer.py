"""Update the graph in Neo4j to match the graph tables, in batches."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar
from uuid import uuid4

from neo4j import ManagedTransaction, Session

from hermes_pipelines.errors import FatalError, ServiceDown
from hermes_pipelines.schemas import Row
from hermes_pipelines.stores.graph import schema
from hermes_pipelines.stores.graph.neo4j import (
    DIGEST_PROPERTY,
    FORMAT_VERSION,
    MARKER_LABEL,
    GraphMarker,
)
from hermes_pipelines.stores.graph.neo4j_diff import (
    GraphDiff,
    OutgoingRelationships,
    get_digest_property,
)
from hermes_pipelines.stores.graph.schema import NodeType, RelationshipType

BATCH_ROWS = 10_000
"""The maximum number of nodes or relationships that one transaction creates or deletes."""
_INVALID_DIGEST = "unknown"

T = TypeVar("T")


def check_key_conflicts(diff: GraphDiff) -> None:
    for node in schema.NODES:
        if keys := diff.find_key_conflicts(node):
            raise FatalError(
                f"Neo4j has a {node.name} with the {node.key} {keys[0]!r} that Hermes Pipelines "
                "did not write, and the graph needs that key. Nothing was changed. Remove or "
                "relabel that node."
            )


class Neo4jWriter:
    """Between `begin_write` and `finish_write`, the marker makes readers wait."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._writer_id = uuid4().hex

    def begin_write(self, expected_marker: GraphMarker | None) -> None:
        """Claim the marker if it still equals `expected_marker`, read before the diff."""
        self._create_unique_constraint(MARKER_LABEL, "id")
        self._session.run(
            f"MERGE (m:{MARKER_LABEL} {{id: 1}}) SET m.written_at = timestamp() "
            "WITH m WHERE coalesce(m.writer, '') = $seen "
            "SET m.version = null, m.writer = $name, m.format = $format",
            seen=expected_marker.writer_id if expected_marker else "",
            name=self._writer_id,
            format=FORMAT_VERSION,
        ).consume()
        for node in schema.NODES:
            self._create_unique_constraint(node.name, node.key)

    def apply_diff(self, diff: GraphDiff) -> list[str]:
        """Apply `diff` and return the ids of the filings whose positions were written."""
        for node in schema.NODES:
            self._commit_in_batches(
                f"MERGE (n:{node.name} {{{node.key}: row.{node.key}}}) SET n += row",
                diff.find_changed_nodes(node),
            )
        written_keys = {
            relationship: self._replace_relationships(
                relationship, diff.find_changed_relationships(relationship)
            )
            for relationship in schema.RELATIONSHIPS
        }
        for node in schema.NODES:
            for keys in _split_into_batches(diff.find_orphan_keys(node)):
                for relationship in schema.RELATIONSHIPS:
                    if relationship.source is node:
                        self._delete_relationships(relationship, keys)
                self._commit_statement(
                    f"MATCH {_format_node_pattern('n', node, 'row')} DETACH DELETE n", keys
                )
        return written_keys[schema.HOLDS]

    def count_positions(self) -> list[Row]:
        """Return each filing's `positions`, which Neo4j stores per node, so no scan is needed."""
        return self._session.run(
            f"MATCH (:Fund)-[:FILED]->(f:Filing) WHERE f.{DIGEST_PROPERTY} IS NOT NULL "
            "RETURN f.id AS filing, COUNT { (f)-[:HOLDS]->() } AS positions"
        ).data()

    def read_totals(self, filing_ids: Iterable[str]) -> list[Row]:
        queries = schema.build_totals_queries(f"f.id IN $ids AND f.{DIGEST_PROPERTY} IS NOT NULL")
        return [
            row
            for ids in _split_into_batches(filing_ids)
            for query in queries
            for row in self._session.run(query, ids=ids).data()
        ]

    def invalidate_filings(self, filing_ids: list[str]) -> None:
        """Reset the digests of `filing_ids`, so that the next run rewrites them."""
        fund_ids = [filing_id.rpartition(":")[0] for filing_id in filing_ids]
        for relationship, keys in ((schema.HOLDS, filing_ids), (schema.FILED, fund_ids)):
            self._write_digests(relationship, dict.fromkeys(keys, _INVALID_DIGEST))

    def finish_write(self, version: str) -> None:
        self._commit_statement(f"MATCH (m:{MARKER_LABEL}) SET m.version = row", [version])

    def _create_unique_constraint(self, label: str, key: str) -> None:
        self._session.run(
            f"CREATE CONSTRAINT hermes_{label} IF NOT EXISTS "
            f"FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
        ).consume()

    def _replace_relationships(
        self, relationship: RelationshipType, outgoing_sets: Iterable[OutgoingRelationships]
    ) -> list[Any]:
        """Replace each node's relationships, then write its digest. Return the nodes' keys."""
        create_query = (
            f"MATCH {_format_node_pattern('a', relationship.source, 'row.source')} "
            f"MATCH {_format_node_pattern('b', relationship.target, 'row.target')} "
            f"CREATE (a)-[r:{relationship.name}]->(b) SET r = row.properties"
        )
        written_keys: list[Any] = []
        for group in _group_by_row_count(outgoing_sets):
            digests = {outgoing.source: outgoing.digest for outgoing in group}
            self._delete_relationships(relationship, list(digests))
            self._commit_in_batches(
                create_query, (row for outgoing in group for row in outgoing.rows)
            )
            self._write_digests(relationship, digests)
            written_keys += digests
        return written_keys

    def _delete_relationships(self, relationship: RelationshipType, source_keys: list[Any]) -> None:
        """Invalidate the digests of `source_keys`, then delete their relationships in batches."""
        self._write_digests(relationship, dict.fromkeys(source_keys, _INVALID_DIGEST))
        delete_query = (
            f"MATCH {_format_node_pattern('a', relationship.source, 'row')}"
            f"-[r:{relationship.name}]->(b:{relationship.target.name}) "
            f"WHERE b.{DIGEST_PROPERTY} IS NOT NULL "
            f"WITH r LIMIT {BATCH_ROWS} DELETE r RETURN count(*)"
        )
        while self._commit_statement(delete_query, source_keys) == [BATCH_ROWS]:
            pass

    def _write_digests(
        self, relationship: RelationshipType, digests: Mapping[Any, str | None]
    ) -> None:
        self._commit_in_batches(
            f"MATCH {_format_node_pattern('a', relationship.source, 'row.source')} "
            f"SET a.{get_digest_property(relationship)} = row.digest",
            ({"source": key, "digest": digest} for key, digest in digests.items()),
        )

    def _commit_in_batches(self, cypher: str, rows: Iterable[Any]) -> None:
        for batch in _split_into_batches(rows):
            self._commit_statement(cypher, batch)

    def _commit_statement(self, cypher: str, rows: list[Any]) -> list[Any]:
        """Run `cypher` for each `row` of `rows` in one transaction, and return its first column."""

        def run_statement(transaction: ManagedTransaction) -> list[Any]:
            # Setting a property locks the marker, so the writer id that is read is not stale.
            ownership_query = (
                f"MATCH (m:{MARKER_LABEL}) SET m.written_at = timestamp() RETURN m.writer"
            )
            if transaction.run(ownership_query).value() != [self._writer_id]:
                raise ServiceDown(
                    "Another run has started writing the graph in Neo4j, so this run has "
                    "stopped. Use a separate database for each data directory."
                )
            return transaction.run(f"UNWIND $rows AS row {cypher}", rows=rows).value()

        return self._session.execute_write(run_statement)


def _format_node_pattern(variable: str, node: NodeType, key: str) -> str:
    return f"({variable}:{node.name} {{{node.key}: {key}}})"


def _split_into_batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield batch


def _group_by_row_count(
    outgoing_sets: Iterable[OutgoingRelationships],
) -> Iterator[list[OutgoingRelationships]]:
    group, row_count = [], 0
    for outgoing in outgoing_sets:
        group.append(outgoing)
        row_count += max(len(outgoing.rows), 1)
        if row_count >= BATCH_ROWS:
            yield group
            group, row_count = [], 0
    if group:
        yield group
