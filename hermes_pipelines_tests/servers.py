"""Real servers on loopback that run for the duration of a test."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from hermes_pipelines.stores.embedded_redis import find_server_executable

REDIS_PASSWORD = "planted-redis-password"
POSTGRES_PASSWORD = "planted-postgres-password"


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_secs=60, poll_interval_secs=0.02):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout_secs
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout_secs} s"
        time.sleep(poll_interval_secs)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_redis_server(directory, port=None, is_cluster=False):
    port = port or find_free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", REDIS_PASSWORD]
    if is_cluster:
        options += ["--cluster-enabled", "yes", "--cluster-port", str(find_free_port())]
    command = [find_server_executable(), *options, "--save", ""]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield f"redis://:{REDIS_PASSWORD}@127.0.0.1:{port}/0"
        finally:
            server.kill()


@contextmanager
def run_postgres_server():
    """Yield the server's URL. Postgres cannot run as root, so under root it runs as `nobody`."""
    debian_directories = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    if not (
        initdb := shutil.which(
            "initdb", path=os.pathsep.join([*debian_directories, os.environ["PATH"]])
        )
    ):
        pytest.skip("Postgres is not installed")
    port, user = find_free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        Path(directory, "password").write_text(POSTGRES_PASSWORD)
        process_options = {"cwd": directory, "user": user, "stdout": subprocess.DEVNULL}
        options = ["-U", "dagster", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        subprocess.run([initdb, "-D", "db", *options, "-E", "UTF8"], check=True, **process_options)
        bin_directory = Path(initdb).resolve().parent
        command = [
            bin_directory / "postgres",
            "-D",
            "db",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
            "-F",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **process_options) as server:
            try:
                ready_command = [
                    bin_directory / "pg_isready",
                    "-q",
                    "-h",
                    "127.0.0.1",
                    "-p",
                    str(port),
                ]
                wait_until(lambda: subprocess.run(ready_command, check=False).returncode == 0)
                yield f"postgresql://dagster:{POSTGRES_PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)
