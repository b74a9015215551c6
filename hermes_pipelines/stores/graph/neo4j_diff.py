"""Diff the graph tables against Neo4j, using the hashes stored on managed nodes.

A node has one hash for its properties and one per outgoing relationship type. A hash is invalid
while the data that it covers is being replaced, so a run can resume after any crash.
"""

import glob
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import msgspec
from neo4j import Record, Session

from hermes_pipelines.schemas import Row
from hermes_pipelines.stores.graph import schema, tables
from hermes_pipelines.stores.graph.neo4j import DIGEST_PROPERTY
from hermes_pipelines.stores.graph.schema import NodeType, RelationshipType

_FETCH_ROWS = 10_000


class OutgoingRelationships(NamedTuple):
    """All outgoing relationships of one type from one node."""

    source: Any
    digest: str | None
    rows: list[Row]


def get_digest_property(relationship: RelationshipType) -> str:
    return f"{DIGEST_PROPERTY}_{relationship.name}"


class GraphDiff:
    def __init__(
        self,
        session: Session,
        connection: duckdb.DuckDBPyConnection,
        staging_directory: Path,
        *,
        changed_only: bool,
    ) -> None:
        """Compare with `connection`, from `open_graph_tables` with the same `changed_only`."""
        self._connection = connection
        self._changed_only = changed_only
        for node in schema.NODES:
            self._load_stored_digests(session, node, staging_directory / f"{node.name}.json")

    def find_key_conflicts(self, node: NodeType) -> list[Any]:
        """Return the graph keys that unmanaged nodes already use."""
        rows = self._fetch_rows(f"""
            SELECT key FROM "stored.{node.name}"
            WHERE {DIGEST_PROPERTY} IS NULL AND key IN (SELECT {node.key}::TEXT FROM "{node.name}")
        """)
        return [row["key"] for row in rows]

    def find_changed_nodes(self, node: NodeType) -> Iterator[Row]:
        """Yield the properties of each new or changed node."""
        return self._fetch_rows(f"""
            FROM (
                SELECT *, {_build_hash_sql(node)}::TEXT AS {DIGEST_PROPERTY} FROM "{node.name}"
            ) AS expected
            ANTI JOIN "stored.{node.name}" AS stored
                ON stored.key = expected.{node.key}::TEXT
                AND stored.{DIGEST_PROPERTY} = expected.{DIGEST_PROPERTY}
        """)

    def find_changed_relationships(
        self, relationship: RelationshipType
    ) -> Iterator[OutgoingRelationships]:
        node = relationship.source
        rows = self._fetch_rows(f"""
            WITH expected AS (
                SELECT source, sum({_build_hash_sql(relationship)})::TEXT AS digest
                FROM "{relationship.name}" GROUP BY source
            ),
            changed AS (
                SELECT nodes.{node.key} AS source, digest
                FROM "{node.name}" AS nodes
                LEFT JOIN expected ON expected.source = nodes.{node.key}
                LEFT JOIN "stored.{node.name}" AS stored ON stored.key = nodes.{node.key}::TEXT
                WHERE digest IS DISTINCT FROM stored.{get_digest_property(relationship)}
            )
            FROM changed LEFT JOIN "{relationship.name}" USING (source) ORDER BY source
        """)
        for (source, digest), group in groupby(rows, itemgetter("source", "digest")):
            yield OutgoingRelationships(
                source,
                digest,
                [_build_row_parameter(relationship, row) for row in group] if digest else [],
            )

    def find_orphan_keys(self, node: NodeType) -> Iterator[Any]:
        """Yield the keys of managed nodes that are no longer in the graph tables."""
        key = "key::BIGINT" if node.properties[0].kind == "count" else "key"
        rows = self._fetch_rows(f"""
            SELECT {key} AS key FROM "stored.{node.name}"
            WHERE {DIGEST_PROPERTY} IS NOT NULL
                AND key NOT IN (SELECT {node.key}::TEXT FROM "{node.name}")
        """)
        return map(itemgetter("key"), rows)

    def _load_stored_digests(self, session: Session, node: NodeType, path: Path) -> None:
        digest_properties = [
            DIGEST_PROPERTY,
            *(
                get_digest_property(relationship)
                for relationship in schema.RELATIONSHIPS
                if relationship.source is node
            ),
        ]
        projection = ", ".join(f"n.{name} AS {name}" for name in digest_properties)
        records = self._read_nodes(session, node, f"RETURN n.{node.key} AS key, {projection}")
        with path.open("wb") as file:
            for record in records:
                file.write(msgspec.json.encode({**record, "key": str(record["key"])}) + b"\n")
        columns = ", ".join(f"'{name}': 'TEXT'" for name in ["key", *digest_properties])
        self._connection.execute(
            f'CREATE TABLE "stored.{node.name}" AS FROM read_ndjson(?, columns = {{{columns}}})',
            [glob.escape(str(path))],
        )

    def _read_nodes(self, session: Session, node: NodeType, return_clause: str) -> Iterator[Record]:
        if not self._changed_only:
            yield from session.run(f"MATCH (n:{node.name}) {return_clause}")
            return
        query = f"UNWIND $keys AS row MATCH (n:{node.name} {{{node.key}: row}}) {return_clause}"
        cursor = self._connection.execute(tables.build_changed_keys_query(node))
        while rows := cursor.fetchmany(_FETCH_ROWS):
            yield from session.run(query, keys=[key for (key,) in rows])

    def _fetch_rows(self, query: str) -> Iterator[Row]:
        cursor = self._connection.execute(query)
        names = [column[0] for column in cursor.description]
        while rows := cursor.fetchmany(_FETCH_ROWS):
            yield from (dict(zip(names, row, strict=True)) for row in rows)


def _build_hash_sql(element: NodeType | RelationshipType) -> str:
    return f"hash({', '.join(element.columns)})"


def _build_row_parameter(relationship: RelationshipType, row: Row) -> Row:
    properties = {
        column.name: row[column.name]
        for column in relationship.properties
        if row[column.name] is not None
    }
    return {"source": row["source"], "target": row["target"], "properties": properties}
