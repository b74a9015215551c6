"""Connect to Neo4j, and read the marker node that records the graph's version.

Each batch is visible in Neo4j as soon as it commits. To avoid a mix of versions,
`read_consistent_snapshot` reads the marker before and after running a query.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from urllib.parse import urlsplit

from hermes_pipelines.errors import AuthenticationError, FatalError, ServiceDown
from hermes_pipelines.settings import SecretValue, Settings

if TYPE_CHECKING:
    from neo4j import Driver, Session

FORMAT_VERSION = 1
MARKER_LABEL = "HermesGraph"
"""The label of the single node that marks a database as managed by this product."""
DIGEST_PROPERTY = "_hermes"
"""The name prefix of the properties that mark a node as managed and hash its content."""

_CONNECT_TIMEOUT_SECS = 10
_POLL_INTERVAL_SECS = 0.2

T = TypeVar("T")


@dataclass(frozen=True)
class Neo4jServer:
    uri: SecretValue
    username: str
    password: SecretValue | None
    database: str | None
    variable_prefix: str = "NEO4J"
    """The prefix of the environment variables that configure this server."""

    def __str__(self) -> str:
        """Return the address without credentials."""
        scheme, _, rest = self.uri.reveal().rpartition("://")
        return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"

    def create_driver(self) -> "Driver":
        """Create a driver, which connects lazily. Use it inside `translate_errors`."""
        from neo4j import GraphDatabase
        from neo4j.exceptions import ConfigurationError

        # The driver logs each server notification with the query's text, whatever the options.
        logging.getLogger("neo4j.notifications").setLevel(logging.ERROR)
        try:
            return GraphDatabase.driver(
                self.uri.reveal(),
                auth=(self.username, self.password.reveal()) if self.password else None,
                connection_timeout=_CONNECT_TIMEOUT_SECS,
                telemetry_disabled=True,
                warn_notification_severity="OFF",
            )
        except (ConfigurationError, ValueError):
            raise FatalError(
                f"{self.variable_prefix}_URI is not valid. Use the format neo4j://host:7687, and "
                f"set the password in {self.variable_prefix}_PASSWORD."
            ) from None

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Translate server failures into one-line errors. Query errors propagate unchanged."""
        from neo4j import exceptions as neo4j_errors

        try:
            yield
        except neo4j_errors.AuthError:
            raise AuthenticationError(
                f"Neo4j at {self} rejected the credentials. Check "
                f"{self.variable_prefix}_USERNAME and {self.variable_prefix}_PASSWORD."
            ) from None
        except (
            neo4j_errors.ServiceUnavailable,
            neo4j_errors.SessionExpired,
            neo4j_errors.DatabaseUnavailable,
        ):
            raise ServiceDown(
                f"Neo4j at {self} cannot be reached. Start it, or check {self.variable_prefix}_URI."
            ) from None
        except neo4j_errors.TransientError as error:
            raise ServiceDown(
                f"Neo4j at {self} could not finish a transaction ({error.code}). If this recurs, "
                "check its memory limits and its log."
            ) from None
        except neo4j_errors.ClientError as error:
            if error.code == "Neo.ClientError.Security.CredentialsExpired":
                raise AuthenticationError(
                    f"Neo4j at {self} requires a new password for {self.username}. Change it "
                    f"there, and set {self.variable_prefix}_PASSWORD."
                ) from None
            if error.code == "Neo.ClientError.Security.Forbidden":
                raise AuthenticationError(
                    f"Neo4j at {self} denied the operation: {error.message} Grant the privilege, "
                    f"or change {self.variable_prefix}_USERNAME."
                ) from None
            if error.code == "Neo.ClientError.Database.DatabaseNotFound":
                message = (
                    f"Neo4j at {self} has no such database. Check {self.variable_prefix}_DATABASE."
                )
                raise FatalError(message) from None
            raise

    @contextmanager
    def open_session(self, access_mode: str, fetch_size: int = 1000) -> Iterator["Session"]:
        """Open a session on a new driver. `access_mode` is READ or WRITE."""
        with (
            self.translate_errors(),
            self.create_driver() as driver,
            driver.session(
                database=self.database, default_access_mode=access_mode, fetch_size=fetch_size
            ) as session,
        ):
            driver.verify_connectivity()  # fail fast; a transaction would retry for 30 s
            yield session


def get_query_server(settings: Settings) -> Neo4jServer | None:
    """Return the server that graph queries use, or None for the embedded graph."""
    if not settings.neo4j_uri:
        return None
    return Neo4jServer(
        settings.neo4j_uri,
        settings.neo4j_username,
        settings.neo4j_password,
        settings.neo4j_database,
    )


def get_source_server(settings: Settings) -> Neo4jServer | None:
    """Return the server with the user's holdings, or None without NEO4J_SOURCE_QUERY."""
    if not settings.neo4j_source_query:
        return None
    if not settings.neo4j_source_uri:
        return get_query_server(settings)
    return Neo4jServer(
        settings.neo4j_source_uri,
        settings.neo4j_source_username,
        settings.neo4j_source_password,
        settings.neo4j_source_database,
        "NEO4J_SOURCE",
    )


def is_source_graph(settings: Settings) -> bool:
    """Return whether queries use the user's source graph, which is never written to."""
    target, source = get_query_server(settings), get_source_server(settings)
    return bool(
        target and source and _get_database_identity(target) == _get_database_identity(source)
    )


def _get_database_identity(server: Neo4jServer) -> tuple[str, str]:
    return urlsplit(str(server)).netloc.lower().removesuffix(":7687"), (
        server.database or "neo4j"
    ).lower()


class GraphMarker(NamedTuple):
    version: str | None
    """None during a write, and after an incomplete write."""
    writer_id: str
    """Identifies the last write, so that a change followed by its reversal is detected."""


def read_marker(session: "Session") -> GraphMarker | None:
    """Return the marker, or None if the graph was never written to this database."""
    rows = session.run(f"MATCH (m:{MARKER_LABEL}) RETURN m.version, m.writer, m.format").values()
    if not rows:
        return None
    version, writer_id, format_version = rows[0]
    if format_version > FORMAT_VERSION:
        raise FatalError("The graph in Neo4j is from a later release. Upgrade hermes-pipelines.")
    return GraphMarker(version, writer_id)


def lacks_current_view(session: "Session") -> bool:
    """Return whether this is a managed graph from a release without `Filing.is_current`."""
    marker = read_marker(session)
    if not (marker and marker.version):
        return False
    return session.run("MATCH (f:Filing) RETURN f.is_current LIMIT 1").values() == [[None]]


def read_consistent_snapshot(
    session: "Session", read: Callable[[], T], timeout_secs: float
) -> tuple[T, str | None]:
    """Return the result of `read` on a graph that did not change meanwhile, and its version.

    The version is None for an unmanaged graph. `read` may be called more than once.
    """
    deadline = time.monotonic() + timeout_secs
    while True:
        initial_marker = read_marker(session)
        if initial_marker is None or initial_marker.version:
            result = read()
            if read_marker(session) == initial_marker:
                return result, initial_marker.version if initial_marker else None
        if time.monotonic() >= deadline:
            raise ServiceDown(
                "The graph in Neo4j is being updated. Retry shortly. If no run is in progress, "
                "the last one did not finish: run `hermes-pipelines refresh holdings_graph`."
            )
        time.sleep(_POLL_INTERVAL_SECS)


def read_marker_for_write(server: Neo4jServer, session: "Session") -> GraphMarker | None:
    """Return the marker, raising FatalError unless the database is managed or empty."""
    marker = read_marker(session)
    if not marker and session.run("MATCH (n) RETURN 1 LIMIT 1").values():
        raise FatalError(
            f"Neo4j at {server} contains data that Hermes Pipelines did not write, so nothing "
            "was written there. Unset NEO4J_URI to use the embedded graph, or set it to an empty "
            "server (on Enterprise Edition, NEO4J_DATABASE can name an empty database). To read "
            "your holdings from this one, set NEO4J_SOURCE_QUERY."
        )
    return marker
