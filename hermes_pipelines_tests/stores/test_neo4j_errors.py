"""Test Neo4j server errors that the substitute Bolt server cannot produce."""

import logging

import pytest
from neo4j.exceptions import Neo4jError

from hermes_pipelines.errors import AuthenticationError, ServiceDown
from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores.graph.neo4j import Neo4jServer

SERVER = Neo4jServer(SecretValue("bolt://127.0.0.1"), "neo4j", None, None)


@pytest.mark.parametrize(
    ("code", "expected_error", "expected_message"),
    [
        ("Neo.TransientError.General.MemoryPoolOutOfMemoryError", ServiceDown, "memory limits"),
        ("Neo.ClientError.Security.Forbidden", AuthenticationError, "NEO4J_USERNAME"),
        ("Neo.ClientError.Security.CredentialsExpired", AuthenticationError, "new password"),
        ("Neo.ClientError.Statement.SyntaxError", Neo4jError, "Server message"),
    ],
)
def test_translate_errors_classifies_server_error(code, expected_error, expected_message):
    with pytest.raises(expected_error, match=expected_message), SERVER.translate_errors():
        raise Neo4jError._hydrate_neo4j(code=code, message="Server message.")


def test_create_driver_disables_notification_logging():
    with SERVER.create_driver():  # does not connect
        assert not logging.getLogger("neo4j.notifications").isEnabledFor(logging.WARNING)
