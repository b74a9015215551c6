"""Run the long-lived CLI commands as real processes."""

import subprocess
import sys
from contextlib import contextmanager, suppress

import dagster as dg
import psutil

from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.operations import processes
from hermes_pipelines_tests.servers import find_free_port, wait_until

PROCESS_TIMEOUT_SECS = 300


def start_cli_process(log_path, *arguments):
    return start_module_process(log_path, "hermes_pipelines", *arguments)


@contextmanager
def start_module_process(log_path, module_name, *arguments):
    command = [sys.executable, "-m", module_name, *map(str, arguments)]
    with (
        log_path.open("w") as log_file,
        subprocess.Popen(command, stdout=log_file, stderr=log_file) as process,
    ):
        try:
            yield process
        finally:
            if process.poll() is None:
                processes.stop_processes([psutil.Process(process.pid)])


@contextmanager
def start_up_command(log_path):
    ui_port, api_port = find_free_port(), find_free_port()
    with start_cli_process(log_path, "up", "--port", ui_port, "--api-port", api_port) as process:
        wait_until(
            lambda: "Ctrl-C stops" in log_path.read_text() or process.poll(), PROCESS_TIMEOUT_SECS
        )
        assert process.poll() is None, log_path.read_text()
        yield process, ui_port, api_port


def kill_process_tree(process):
    """Simulate a machine failure. Suspend all processes first, so that none forks a survivor."""
    parent, suspended = psutil.Process(process.pid), set()
    while running := {parent, *parent.children(recursive=True)} - suspended:
        for member in running:
            with suppress(psutil.NoSuchProcess):
                member.suspend()
        suspended |= running
    for member in suspended:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


def open_dagster_instance(settings):
    return dg.DagsterInstance.from_config(str(ensure_dagster_home(settings)))
