"""A real Bolt server on loopback, in its own process: ArcadeDB as a substitute for Neo4j.

It ignores read mode and timeouts, and drops time zones. Tests that use it are marked extended.
"""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
import pytest

from hermes_pipelines.settings import SecretValue
from hermes_pipelines_tests.servers import find_free_port

USERNAME = "root"
PASSWORD = "planted-neo4j-password"


@dataclass
class BoltServer:
    uri: str
    process: subprocess.Popen
    database_count: int = 0

    def create_database(self):
        """Create an empty database and return its name."""
        self.database_count += 1
        name = f"graph{self.database_count}"
        print(name, file=self.process.stdin, flush=True)
        assert f"created {name}\n" in self.process.stdout, "the Bolt server has stopped"
        return name

    def build_settings(self, settings, prefix="neo4j"):
        """Return `settings` pointed at a new database. `prefix` is `neo4j` or `neo4j_source`."""
        values = {
            "uri": SecretValue(self.uri),
            "username": USERNAME,
            "password": SecretValue(PASSWORD),
            "database": self.create_database(),
        }
        overrides = {f"{prefix}_{name}": value for name, value in values.items()}
        return msgspec.structs.replace(settings, **overrides)


@contextmanager
def run_bolt_server(directory):
    port = find_free_port()
    command = [sys.executable, "-m", __name__, str(directory), str(port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=directory, text=True, **pipes) as process:
        try:
            assert "ready\n" in process.stdout, "the Bolt server did not start"
            yield BoltServer(f"bolt://127.0.0.1:{port}", process)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def bolt(tmp_path_factory):
    """Yield a session-wide Bolt server. Import this fixture into a conftest.py."""
    with run_bolt_server(tmp_path_factory.mktemp("bolt")) as server:
        yield server


def _serve_bolt(directory, port):
    import arcadedb_embedded

    config = {
        "host": "127.0.0.1",
        "http_port": find_free_port(),
        "bolt_host": "127.0.0.1",
        "bolt_port": int(port),
        "server_plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
    }
    server = arcadedb_embedded.create_server(directory, PASSWORD, config=config)
    server.start()
    print("\nready", flush=True)
    for name in map(str.strip, sys.stdin):  # stdin closes when the test process exits
        server.create_database(name)
        print(f"\ncreated {name}", flush=True)
    server.stop()


if __name__ == "__main__":
    _serve_bolt(*sys.argv[1:])
