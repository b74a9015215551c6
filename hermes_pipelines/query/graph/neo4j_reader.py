"""Run queries on a Neo4j server."""

from hermes_pipelines.errors import InvalidDataError, NotPublished, ServiceDown
from hermes_pipelines.query.graph.prepared import PreparedQuery
from hermes_pipelines.query.graph.results import (
    OUTDATED_GRAPH_MESSAGE,
    GraphQueryLimits,
    GraphQueryResult,
)
from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.graph.neo4j import (
    Neo4jServer,
    lacks_current_view,
    read_consistent_snapshot,
    read_marker,
)

_TASK_METADATA_KEY = "hermes_task"


class Neo4jGraphReader:
    def __init__(self, server: Neo4jServer, settings: Settings) -> None:
        self._server = server
        self._driver = server.create_driver()

    def run_query(
        self, query: PreparedQuery, limits: GraphQueryLimits, task_id: str
    ) -> GraphQueryResult:
        from neo4j.exceptions import Neo4jError

        def read_rows() -> tuple[list[Row], bool]:
            with session.begin_transaction(
                {_TASK_METADATA_KEY: task_id}, limits.timeout_secs
            ) as transaction:
                result = transaction.run(query.statement.text, query.params)
                return limits.collect_rows(query.statement.get_column_names(result.keys()), result)

        try:
            with (
                self._server.translate_errors(),
                self._driver.session(
                    database=self._server.database, default_access_mode="READ"
                ) as session,
            ):
                if query.schema_error and read_marker(
                    session
                ):  # an external graph has its own schema
                    raise InvalidDataError(query.schema_error)
                # Neo4j reads a missing property as null, which would give an empty result.
                if "is_current" in query.statement.text and lacks_current_view(session):
                    raise NotPublished(OUTDATED_GRAPH_MESSAGE)
                rows_and_truncated, version = read_consistent_snapshot(
                    session, read_rows, limits.timeout_secs / 2
                )
        except Neo4jError as error:
            if "TransactionTimedOut" in str(error.code):
                raise limits.build_timeout_error() from None
            if error.is_retryable():
                raise ServiceDown(f"Neo4j could not finish the query: {error.message}") from None
            raise InvalidDataError(f"The query failed: {error.message}") from None
        return GraphQueryResult(*rows_and_truncated, version)

    def close(self) -> None:
        self._driver.close()

    @staticmethod
    def terminate_transactions(server: Neo4jServer, task_id: str) -> None:
        with server.open_session("READ") as session:
            transaction_ids = session.run(
                "SHOW TRANSACTIONS YIELD transactionId, metaData "
                f"WHERE metaData.{_TASK_METADATA_KEY} = $task RETURN transactionId",
                task=task_id,
            ).value()
            if transaction_ids:
                session.run("TERMINATE TRANSACTIONS $ids", ids=transaction_ids).consume()
