"""Test queries, and helpers to run real agents and to suspend their workers."""

import asyncio
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from itertools import count

import msgspec
import psutil
from celery import Celery

from hermes_pipelines.query.transport.service import run_agent_service
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.query_database import manifest
from hermes_pipelines_tests.servers import wait_until

TOTAL_QUERY = "MATCH (:Filing)-[h:HOLDS]->(:Security) RETURN sum(h.value_usd) AS total"
OLD_TOTAL, NEW_TOTAL = [{"total": 10 + 20 + 30}], [{"total": 10 + 20 + 30 + 40}]
ECHO_QUERY = "RETURN $n AS n"
RANGE_QUERY = "UNWIND range(1, $n) AS n RETURN n ORDER BY n"
# The sum depends on all 27 billion rows, so the optimizer cannot prune or factor the product.
RUNAWAY_QUERY = """
    UNWIND range(1, 3000) AS a UNWIND range(1, 3000) AS b UNWIND range(1, 3000) AS c
    RETURN sum((a * b + c) % (a + c)) AS checksum
"""

_task_counter = count(1)


def make_uncached_task(**fields):
    """Build a unique task whose result equals its parameters."""
    return {"query": ECHO_QUERY, "params": {"n": next(_task_counter)}, **fields}


def override_settings(settings, **overrides):
    return msgspec.structs.replace(settings, **overrides)


def install_graph(settings, source_settings):
    """Publish the graph of another data directory, as a graph build does."""
    version = manifest.read_database_version(source_settings)
    with data_versions.invalidate_query_cache(settings, "graph", version):
        copy_graph(settings, source_settings)


def copy_graph(settings, source_settings):
    published = manifest.read_manifest(source_settings)
    directory = settings.ensure_directory("query_database")
    for path in manifest.get_database_directory(source_settings).glob("*.duckdb"):
        if not (directory / path.name).exists():
            shutil.copy2(path, directory)
    manifest.publish_manifest(settings, published, directory / "no_staged_files")


def list_workers(pid=None):
    workers = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            workers += [child] if "hermes_pipelines.query.workers" in child.cmdline() else []
    return workers


@contextmanager
def suspend_processes(*processes):
    """Suspend processes, so that a query lasts as long as a test needs and SIGTERM is ignored."""
    assert processes
    for process in processes:
        process.suspend()
    try:
        yield processes
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def count_running_queries(redis):
    """Return the number of cache leases, which is the number of queries sent to a back end."""
    return len(redis.keys("hermes:cache:lease:*"))


@contextmanager
def run_agent_thread(settings):
    """Run the agent service in this process. Yield a function that lists its workers."""
    stop_event, started_agents = threading.Event(), []

    async def serve_until_stopped():
        async with run_agent_service(settings) as agent:
            started_agents.append(agent)
            await asyncio.to_thread(stop_event.wait)

    thread = threading.Thread(target=asyncio.run, args=(serve_until_stopped(),))
    thread.start()
    try:
        [agent] = wait_until(lambda: started_agents)
        yield lambda: [psutil.Process(pid) for pid in agent.workers.pids]
    finally:
        stop_event.set()
        thread.join()


@contextmanager
def run_agent_process(settings):
    """Run the agent service in a subprocess, for tests that kill it."""
    environment = {"HERMES_DATA_DIR": settings.data_dir, "REDIS_URL": settings.redis_url.reveal()}
    script = """if True:
        import asyncio
        from hermes_pipelines.query.transport.service import run_agent_service
        from hermes_pipelines.settings import load_settings
        async def serve():
            async with run_agent_service(load_settings()):
                print("ready", flush=True)
                await asyncio.Event().wait()
        asyncio.run(serve())
    """
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


class ExternalCeleryClient:
    """A client that uses only Celery and the documented names, and none of our code."""

    def __init__(self, url):
        self.app = Celery(broker=url, backend=url, set_as_current=False)

    def send_message(self, message, **options):
        return self.app.send_task("hermes.query", [message], queue="hermes.query", **options)

    def run_task(self, message):
        return self.send_message({"payload_type": "task", **message}).get(timeout=60)
