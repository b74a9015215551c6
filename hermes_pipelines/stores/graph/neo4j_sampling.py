"""Sample the schema of a user's Neo4j graph, in time independent of the graph's size."""

import hashlib
from collections import defaultdict
from typing import cast

import msgspec
from msgspec import Struct

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.graph.neo4j import Neo4jServer
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

SAMPLE_SIZE = 1000
"""The number of nodes read per label, and of relationships per type."""
_CACHE_TTL_SECS = 3600


class SchemaSample(Struct):
    properties_by_label: dict[str, set[str]]
    properties_by_type: dict[str, set[str]]
    relationships: set[tuple[str, str, str]]
    """Each start label, relationship type and end label."""


def get_schema_sample(settings: Settings, server: Neo4jServer) -> SchemaSample:
    """Return the sample that is cached in Redis, or take and cache a new one."""
    identity = msgspec.json.encode([str(server), server.database, server.username])
    key = f"hermes:schema_sample:{hashlib.sha256(identity).hexdigest()[:16]}"
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        if encoded_sample := cast(bytes | None, redis.get(key)):
            return msgspec.json.decode(encoded_sample, type=SchemaSample)
        sample = _sample_schema(server)
        if sample.properties_by_label:
            redis.set(key, msgspec.json.encode(sample), ex=_CACHE_TTL_SECS)
    return sample


def _sample_schema(server: Neo4jServer) -> SchemaSample:
    properties_by_label: dict[str, set[str]] = defaultdict(set)
    properties_by_type: dict[str, set[str]] = defaultdict(set)
    relationships: set[tuple[str, str, str]] = set()
    with server.open_session("READ") as session:
        for label in filter(_is_queryable_name, session.run("CALL db.labels()").value()):
            for keys in session.run(
                f"MATCH (n:`{label}`) WITH n LIMIT {SAMPLE_SIZE} RETURN DISTINCT keys(n)"
            ).value():
                properties_by_label[label].update(keys)
        for name in filter(_is_queryable_name, session.run("CALL db.relationshipTypes()").value()):
            for start_labels, end_labels, keys in session.run(
                f"MATCH (a)-[r:`{name}`]->(b) WITH a, r, b LIMIT {SAMPLE_SIZE} "
                "RETURN DISTINCT labels(a), labels(b), keys(r)"
            ).values():
                properties_by_type[name].update(keys)
                relationships.update(
                    (start, name, end) for start in start_labels for end in end_labels
                )
    return SchemaSample(properties_by_label, properties_by_type, relationships)


def _is_queryable_name(name: str) -> bool:
    """Return False for a name that could end its quoting, which the Cypher guard also rejects."""
    return name.isprintable() and not {"`", "\\"} & set(name)
