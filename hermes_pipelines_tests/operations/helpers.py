"""Run supervised steps without Dagster, and read the files that they write."""

import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from hermes_pipelines.operations.state import job_record
from hermes_pipelines.operations.supervision import StepFailedError, supervise_step

JOB_NAME = "job"


@contextmanager
def run_step(settings, job_name=JOB_NAME, run_id=None, **options):
    with (
        suppress(StepFailedError),
        supervise_step(settings, job_name, run_id or uuid4().hex, **options) as attempt,
    ):
        yield attempt


def run_successful_job(settings, status="published", job_name=JOB_NAME, **options):
    with run_step(settings, job_name) as attempt:
        if not attempt.is_paused:
            attempt.finish_run(status, "All is well.", **options)


def run_failing_job(settings, error, job_name=JOB_NAME):
    with run_step(settings, job_name):
        raise error


def read_record(settings, job_name=JOB_NAME):
    return job_record.read_job_record(settings, job_name)


def get_state_path(settings, job_name=JOB_NAME):
    return settings.ensure_directory("reports", job_name) / "STATE.md"


def edit_state(settings, old, new, job_name=JOB_NAME):
    path = get_state_path(settings, job_name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def read_messages(settings, kind=None):
    """Read the sent and unsent messages, oldest first."""
    paths = (settings.data_dir / "notifications").glob("*/*.json")
    messages = sorted(
        (json.loads(path.read_text()) for path in paths), key=lambda message: message["at"]
    )
    return [message for message in messages if kind in (None, message["kind"])]


def list_notifications(settings):
    return [
        (message["kind"], message["title"].partition(": ")[2])
        for message in read_messages(settings)
    ]


def read_run_log(settings):
    lines = (settings.data_dir / "logs" / "runs.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def advance_clock(monkeypatch, offset_secs):
    original_time = time.time
    monkeypatch.setattr(time, "time", lambda: original_time() + offset_secs)


def start_script(code):
    """Run `code` in a subprocess, with `settings` and this module's names in scope."""
    preamble = (
        "import os, signal, time\n"
        "from hermes_pipelines.operations.monitoring import agent_state\n"
        "from hermes_pipelines.settings import load_settings\n"
        "from hermes_pipelines_tests.operations.helpers import *\n"
        "agent_state.update_agent_state = lambda *_, **__: None\n"
        "settings = load_settings()\n"
    )
    command = [sys.executable, "-c", preamble + textwrap.dedent(code)]
    return subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    )
