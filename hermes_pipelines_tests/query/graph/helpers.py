"""Publish a test graph, and query it with limits that are off unless a test sets them."""

from hermes_pipelines.stores.graph import schema
from hermes_pipelines.stores.query_database import manifest

SQL_TYPES = {"text": "TEXT", "date": "DATE", "flag": "BOOLEAN", "count": "BIGINT"}
DEFAULT_LIMITS = {"row_limit": 10**6, "byte_limit": 10**9, "timeout_secs": 60, "task_id": "test"}


def run_query(reader, cypher, params=None, **limits):
    return reader.run_query(cypher, params, **DEFAULT_LIMITS | limits)


def query_rows(reader, cypher, params=None):
    return run_query(reader, cypher, params).rows


def publish_graph(connection, settings, directory, version):
    """Publish the tables of `connection` that are named after a label or type.

    Missing tables are created empty, and missing columns as nulls. Ids restart in each table.
    """
    alias = manifest.create_file(connection, directory, "catalog")
    connection.execute(f"CREATE SCHEMA {alias}.graph")
    connection.execute(f"CREATE TABLE {alias}.filing_index (filing_key BIGINT, segment INTEGER)")
    for table in schema.ELEMENTS:
        types = dict.fromkeys(table.columns, "TEXT") | {
            column.name: SQL_TYPES.get(column.kind, "DOUBLE") for column in table.properties
        }
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table.name} (i BIGINT)")
        for name, sql_type in types.items():
            connection.execute(f"ALTER TABLE {table.name} ADD IF NOT EXISTS {name} {sql_type}")
        columns = ["t.rowid AS _id"]
        columns += [f"t.{c.name}::{types[c.name]} AS {c.name}" for c in table.properties]
        if table in schema.RELATIONSHIPS:
            columns += [
                f"(SELECT n.rowid FROM {node.name} AS n WHERE n.{node.key} = t.{end}) AS _{end}"
                for end, node in (("source", table.source), ("target", table.target))
            ]
        connection.execute(
            f"CREATE TABLE {alias}.graph.{table.name} AS "
            f"SELECT {', '.join(columns)} FROM {table.name} AS t"
        )
    catalog = manifest.seal_file(connection, directory, alias)
    connection.execute(f"DETACH {alias}")
    manifest.publish_manifest(settings, manifest.DatabaseManifest(version, catalog), directory)
