"""Run `hermes-pipelines serve` as a subprocess on the loopback interface."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import count

import httpx
import psutil

from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.servers import wait_until

FUND_COUNT_QUERY = "MATCH (f:Fund) RETURN count(f) AS funds"
ENDLESS_QUERY = (
    "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b "
    # No square has this remainder, which the planner cannot infer.
    "WITH a, b WHERE ((a + b) * (a + b)) % 7 = 3 RETURN count(*) AS n"
)

_query_counter = count()


def build_command_options(settings, *arguments, **environment):
    return {
        "args": [sys.executable, "-m", "hermes_pipelines", *arguments],
        "env": os.environ | {"HERMES_DATA_DIR": str(settings.data_dir)} | environment,
        "text": True,
    }


class ServerProcess:
    def __init__(self, settings, process, stderr_file, environment):
        self.settings, self.process, self._stderr_file = settings, process, stderr_file
        self.banner = "".join(process.stdout.readline() for _ in range(3))
        assert self.banner, self.read_log()
        self.url = self.banner.split()[2]
        self.port = int(self.url.rpartition(":")[2])
        self.token, self.read_token = (
            environment.get(f"HERMES_{name.upper()}")
            or (settings.data_dir / name).read_text().strip()
            for name in ("api_token", "api_read_token")
        )
        self.full_client, self.reader_client = (
            self.create_client(self.token),
            self.create_client(self.read_token),
        )
        self.anonymous_client = self.create_client(None)

    def create_client(self, token, client_class=httpx.Client):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return client_class(
            base_url=self.url, headers=headers, timeout=90, trust_env=False, verify=False
        )

    def read_log(self):
        self._stderr_file.seek(0)
        return self._stderr_file.read()

    def drain_inbox(self):
        with connect_redis(self.settings) as redis:
            return redis.lpop(self.settings.agg_agent_inbox, 10_000) or []

    def assert_slot_is_free(self):
        """Run a query, which blocks if an uncancelled endless query occupies the only slot."""
        number = next(_query_counter)
        response = self.full_client.post("/query", json={"query": f"RETURN {number} AS n"})
        assert response.json()["data"] == [{"n": number}]

    def create_query_waiter(self):
        """Return a function that waits until a query sent after this call is running."""
        self.assert_slot_is_free()
        initial_cpu_secs = self._get_worker_cpu_secs()
        return lambda: wait_until(lambda: self._get_worker_cpu_secs() > initial_cpu_secs + 0.1)

    def _get_worker_cpu_secs(self):
        total_secs = 0
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                total_secs += (
                    child.cpu_times().user if "workers" in " ".join(child.cmdline()) else 0
                )
        return total_secs


@contextmanager
def start_server(settings, **environment):
    environment = {
        "HERMES_QUERY_CONCURRENCY": "1",
        "HERMES_QUERY_TIMEOUT_SECS": "300",
    } | environment
    options = build_command_options(settings, "serve", "--port", "0", **environment)
    with (
        tempfile.TemporaryFile("a+") as stderr_file,
        subprocess.Popen(**options, stdout=subprocess.PIPE, stderr=stderr_file) as process,
    ):
        try:
            server = ServerProcess(settings, process, stderr_file, environment)
            with server.full_client, server.reader_client, server.anonymous_client:
                yield server
        finally:
            process.terminate()
