"""Archive a data directory with unfinished work, and the names of this release's stored fields.

Run once per release: `python -m hermes_pipelines_tests.releases.make_pending`.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from hermes_pipelines.errors import FatalError
from hermes_pipelines.operations.supervision import StepFailedError, supervise_step
from hermes_pipelines.operations.triggers import TriggerQueue
from hermes_pipelines.query.transport.addresses import SHARED_QUEUE
from hermes_pipelines.query.transport.broker import MessageSender
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.pipeline_harness import PipelineHarness, build_holding
from hermes_pipelines_tests.releases.formats import list_stored_fields
from hermes_pipelines_tests.releases.make import CYPHER, EXCLUDED_DIRECTORIES, strip_owner
from hermes_pipelines_tests.servers import find_free_port, wait_until

DEMOTED_JOB = "world_pe_aggregation"
DEMOTION_CAUSE = "The disk is unusable."
INTERRUPTED_JOB = "industry_aggregation"
PENDING_JOB = "market_briefing"
QUEUED_TASK = {"payload_type": "task", "id": "queued", "query": CYPHER, "outbox": "outbox:replies"}


def populate_directory(files):
    def run_command(*arguments):
        subprocess.run([sys.executable, "-m", "hermes_pipelines", *map(str, arguments)], check=True)

    settings = load_settings()
    filing = PipelineHarness(settings, files).write(build_holding(700), build_holding(300, "DBT"))
    companies = files / "companies.csv"
    companies.write_text("Name,Market Cap,Net Income\nAlder Corp,500,25\nBirch Inc,300,15\n")
    run_command("load", filing)
    run_command("load", companies, "--unit", "billions", "--country", "US")
    run_command("level", PENDING_JOB, "L2")
    run_command("refresh")
    run_command("query", CYPHER, "--name", "filings", "--limit", "5")
    with suppress(StepFailedError), supervise_step(settings, DEMOTED_JOB, "failed-run"):
        raise FatalError(DEMOTION_CAUSE)
    with supervise_step(settings, INTERRUPTED_JOB, "interrupted-run") as attempt:
        attempt.record_skipped_item("Line 3 is unreadable.")
    MessageSender(settings).send_message(SHARED_QUEUE, "message-1", QUEUED_TASK)
    with connect_redis(settings) as redis:
        redis.rpush(settings.agg_agent_inbox, "misspelt_job", "notional_aggregation")
        queue = TriggerQueue(redis, settings.agg_agent_inbox)
        queue.acknowledge_trigger(queue.claim_triggers()[0], "Unknown job.")
        for key in redis.scan_iter("registry:*"):  # these contain the host name
            redis.delete(key)
        redis.bgrewriteaof()
        wait_until(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])
    run_command("down")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, "data")
        os.environ["HERMES_DATA_DIR"] = str(directory)
        # Nothing listens on this port, so every notification stays in the outbox.
        os.environ["HERMES_NOTIFY_URLS"] = f"json://127.0.0.1:{find_free_port()}"
        populate_directory(Path(scratch, "files"))
        stem = Path(__file__).with_name(version("hermes-pipelines"))
        Path(f"{stem}.fields.json").write_text(json.dumps(list_stored_fields(), indent=0) + "\n")
        with tarfile.open(f"{stem}-pending.tar.xz", "x:xz") as archive:
            for entry in sorted(set(os.listdir(directory)) - EXCLUDED_DIRECTORIES):  # noqa: PTH208
                archive.add(directory / entry, entry, filter=strip_owner)
