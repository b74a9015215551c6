"""Read the graph from the query database with public keys in place of internal ids."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import duckdb

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.graph import schema
from hermes_pipelines.stores.query_database.manifest import DatabaseManifest, get_database_directory
from hermes_pipelines.stores.query_database.reader import connect_to_files

_MEMORY_LIMIT_MB = 1000  # DuckDB spills to disk above this limit


@contextmanager
def open_graph_tables(
    settings: Settings, manifest: DatabaseManifest, *, changed_only: bool = False
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a connection with one view per label and type, which has that element's `columns`.

    With `changed_only`, they cover the nodes of the view `changed_nodes`, which may differ from
    version `manifest.changed_since`, and the relationships that start at those nodes.
    """
    directory = get_database_directory(settings)
    with closing(connect_to_files(directory, manifest, _MEMORY_LIMIT_MB)) as connection:
        if changed_only:
            connection.execute(
                f"CREATE VIEW changed_nodes AS FROM {manifest.catalog.alias}.changed_nodes"
            )
        for node in schema.NODES:
            condition = (
                f"{node.key} IN ({build_changed_keys_query(node)})" if changed_only else "true"
            )
            connection.execute(f"""
                CREATE VIEW "selected.{node.name}" AS FROM graph."{node.name}" WHERE {condition};
                CREATE VIEW "{node.name}" AS SELECT * EXCLUDE (_id) FROM "selected.{node.name}"
            """)
        for relationship in schema.RELATIONSHIPS:
            source, target = relationship.source, relationship.target
            connection.execute(f"""
                CREATE VIEW "{relationship.name}" AS
                SELECT s.{source.key} AS source, t.{target.key} AS target,
                    r.* EXCLUDE (_id, _source, _target)
                FROM graph."{relationship.name}" AS r
                JOIN "selected.{source.name}" AS s ON s._id = r._source
                JOIN graph."{target.name}" AS t ON t._id = r._target
            """)
        yield connection


def build_changed_keys_query(node: schema.NodeType) -> str:
    key = "TRY_CAST(key AS BIGINT)" if node.properties[0].kind == "count" else "key"
    return f"SELECT {key} AS key FROM changed_nodes WHERE label = '{node.name}'"
