"""Process identity, hung services, unusual data directory paths and misspelt triggers."""

import os
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from hermes_pipelines.operations import processes, service_supervisor
from hermes_pipelines.operations.service_supervisor import ServiceSpec, supervise_services
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.cli_processes import open_dagster_instance
from hermes_pipelines_tests.pipeline_harness import PipelineHarness, build_holding
from hermes_pipelines_tests.servers import wait_until

SLEEP_COMMAND = [sys.executable, "-Sc", "import time; time.sleep(300)"]
UNUSUAL_NAMES = ["what?mode=ro", "my%20data", "a [1]*#'b é"]


@pytest.fixture
def up_process(settings):
    with processes.start_registered_process(settings, "up", SLEEP_COMMAND, os.environ) as child:
        yield child
        child.kill()
        child.wait()


@pytest.mark.parametrize("copy_file", [shutil.copy2, os.link])
def test_down_in_copy_leaves_original_running(up_process, data_dir, cli, monkeypatch, copy_file):
    copy = shutil.copytree(data_dir, data_dir.with_name("copy"), copy_function=copy_file)
    monkeypatch.setenv("HERMES_DATA_DIR", str(copy))
    assert (cli("down").output, up_process.poll()) == ("Nothing was running.\n", None)


@pytest.mark.skipif(sys.platform != "linux", reason="patches psutil's Linux module")
def test_down_stops_process_after_clock_step(up_process, cli, monkeypatch):
    stepped_boot_time = psutil.boot_time() + 3600
    monkeypatch.setattr("psutil._pslinux.boot_time", lambda: stepped_boot_time)
    assert (cli("down").output, up_process.wait(10)) == ("Stopped: up.\n", -signal.SIGTERM)


def test_find_running_processes_ignores_reused_pid(settings):
    processes.get_supervisor_marker_path(settings).with_name(f"up.{os.getpid()}").touch()
    assert processes.find_running_processes(settings) == {}


def test_status_reports_suspended_process_and_down_stops_it(up_process, cli):
    up_process.send_signal(signal.SIGSTOP)
    wait_until(lambda: processes.is_suspended(up_process.pid))
    status = cli("status")
    assert status.exit_code == 1 and "`up` is suspended" in status.output
    assert (cli("down").exit_code, up_process.wait(10)) == (0, -signal.SIGTERM)


@pytest.mark.parametrize("expected_cause", ["was suspended", "stopped responding"])
def test_supervise_services_restarts_hung_service(settings, monkeypatch, expected_cause):
    stop_handlers, restarts = [], []
    monkeypatch.setattr(signal, "signal", lambda _, handler: stop_handlers.append(handler))
    monkeypatch.setattr(service_supervisor, "_MAX_SUSPENDED_SECS", 0.1)
    monkeypatch.setattr(service_supervisor, "_CHECK_INTERVAL_SECS", 0.1)
    should_suspend, original_processes = expected_cause == "was suspended", []

    def handle_ready():
        original_processes.extend(processes.find_running_processes(settings))
        if should_suspend:
            original_processes[0].suspend()

    def handle_restart(name, cause):
        [process] = processes.find_running_processes(settings)
        restarts.append((name, cause, process in original_processes))
        stop_handlers[0]()

    service = ServiceSpec("daemon", SLEEP_COMMAND, is_healthy=lambda: should_suspend)
    supervise_services([service], settings, handle_ready, handle_restart, lambda: None)
    assert restarts == [("daemon", expected_cause, False)]
    assert not original_processes[0].is_running()


@pytest.mark.parametrize("name", UNUSUAL_NAMES)
def test_run_history_stays_in_data_directory_with_special_characters(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HERMES_DATA_DIR", str(tmp_path / name))
    with open_dagster_instance(load_settings()) as instance:
        assert instance.get_runs() == []
    assert list(tmp_path.iterdir()) == [tmp_path / name]
    assert (tmp_path / name / "dagster" / "history" / "runs.db").exists()


@pytest.mark.extended
def test_refresh_and_query_work_in_directory_with_special_characters(tmp_path, cli, monkeypatch):
    directory = tmp_path / "parent" / " ".join(UNUSUAL_NAMES)
    monkeypatch.setenv("HERMES_DATA_DIR", str(directory))
    PipelineHarness(load_settings(), tmp_path / "files").load_filing(build_holding(4321))
    refresh = cli("refresh")
    assert refresh.exit_code == 0, refresh.output
    query = cli("query", "MATCH ()-[h:HOLDS]->() RETURN sum(h.value_usd) AS total")
    assert "4321" in query.output.replace(",", ""), query.output
    assert list(directory.parent.iterdir()) == [directory]


@pytest.mark.parametrize("command", ["status", "down", "files"])
@pytest.mark.parametrize("url", ["s3://bucket/data", "file:///data"])
def test_command_refuses_url_as_data_directory(cli, tmp_path, monkeypatch, command, url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HERMES_DATA_DIR", url)
    result = cli(command)
    assert result.exit_code == 1 and "HERMES_DATA_DIR is not valid" in result.stderr
    assert list(Path().iterdir()) == []


def test_trigger_refuses_misspelt_name(cli, settings, redis):
    result = cli("trigger", "notional_agregation")
    assert result.exit_code == 2 and "notional_aggregation" in result.stderr
    assert redis.llen(settings.agg_agent_inbox) == 0


@pytest.mark.parametrize("name", ["cycle", "ingest", "holdings", "top_funds", "remote_job", "{}"])
def test_trigger_accepts_name_known_here_or_to_daemon(cli, settings, redis, name):
    redis.hset("stats:query_to_cypher", "top_funds", "MATCH (f:Fund) RETURN f.name")
    redis.hset("registry:agent:aggregation_agent", "jobs", "remote_job")
    assert cli("trigger", name).exit_code == 0
    assert redis.lrange(settings.agg_agent_inbox, 0, -1) == [name.encode()]
