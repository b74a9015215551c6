"""End-to-end tests of `up`, with the real daemon, sensors, UI and query service."""

import json
import signal
import sys

import dagster as dg
import httpx
import psutil
import pytest

from hermes_pipelines.cli import up as up_command
from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.operations.locks import acquire_concurrency_slot
from hermes_pipelines.operations.processes import find_running_processes, is_alive
from hermes_pipelines.operations.service_supervisor import ServiceSpec
from hermes_pipelines_tests.cli_processes import (
    PROCESS_TIMEOUT_SECS,
    kill_process_tree,
    open_dagster_instance,
    start_up_command,
)
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.servers import find_free_port, is_listening, wait_until


def read_total_market_value(redis):
    value = redis.get("pre_agg:notional_aggregation")
    return value and sum(row["market_value_usd"] for row in json.loads(value)["rows"])


def reload_definitions(ui_port):
    """Reload the code location as the UI does, and return the names of its assets."""

    def run_query(query):
        url = f"http://127.0.0.1:{ui_port}/graphql"
        return httpx.post(url, json={"query": query}, timeout=PROCESS_TIMEOUT_SECS).json()["data"]

    run_query(
        'mutation {reloadRepositoryLocation(repositoryLocationName: "hermes_pipelines")'
        " {__typename}}"
    )
    nodes = run_query("{assetNodes {assetKey {path}}}")["assetNodes"]
    return [node["assetKey"]["path"][-1] for node in nodes]


@pytest.mark.extended
def test_up_runs_cycles_inbox_files_and_triggers_until_sigterm(
    pipeline, redis, tmp_path, monkeypatch
):
    monkeypatch.setenv("AGG_AGENT_INTERVAL_SECS", "999999937")  # one cycle, at the start
    settings, log_path = pipeline.settings, tmp_path / "up.log"
    pipeline.load_filing(build_holding(1), fund=1)
    with (
        start_up_command(log_path) as (process, ui_port, api_port),
        open_dagster_instance(settings) as instance,
    ):
        assert httpx.get(f"http://127.0.0.1:{ui_port}/server_info", timeout=60).is_success
        assert httpx.get(f"http://127.0.0.1:{api_port}/healthz", timeout=60).is_success
        assert f"http://127.0.0.1:{ui_port}" in log_path.read_text()

        last_stage_filter = dg.RunsFilter(
            job_name=jobs.CYCLE_STAGES[-1].job_name, statuses=[dg.DagsterRunStatus.SUCCESS]
        )
        wait_until(lambda: instance.get_runs(last_stage_filter), PROCESS_TIMEOUT_SECS)
        assert [run.is_success for run in instance.get_runs()] == [True] * len(jobs.CYCLE_STAGES)
        assert read_total_market_value(redis) == 1
        assert redis.ttl("agent:aggregation_agent:heartbeat") > 0
        assert redis.ttl("agent:query_agent:heartbeat") > 0

        (settings.ensure_directory("jobs") / "digest.yaml").write_text("prompt: Summarize it.\n")
        assert "digest" in reload_definitions(ui_port)
        assert "restarted" not in log_path.read_text()

        pipeline.load_filing(build_holding(20), fund=2)
        redis.rpush(settings.agg_agent_inbox, "junk", "notional_aggregation")
        wait_until(lambda: read_total_market_value(redis) == 21, PROCESS_TIMEOUT_SECS)

        [code_server] = find_running_processes(settings, "service code server")
        for subprocess in filter(is_alive, code_server.children()):
            subprocess.kill()
        wait_until(lambda: "lost its subprocess" in log_path.read_text(), PROCESS_TIMEOUT_SECS)

        pipeline.write_filing(build_holding(300), fund=3).rename(
            settings.ensure_directory("inbox") / "dropped.xml"
        )
        wait_until(lambda: read_total_market_value(redis) == 321, PROCESS_TIMEOUT_SECS)

        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PROCESS_TIMEOUT_SECS) == 0
        wait_until(lambda: not any(map(is_alive, children)))
        assert not is_listening(ui_port)
        assert not is_listening(api_port)


@pytest.mark.extended
def test_up_retries_trigger_after_all_processes_are_killed(pipeline, redis, tmp_path, monkeypatch):
    monkeypatch.setenv("AGG_AGENT_INTERVAL_SECS", "999999937")
    settings, log_path = pipeline.settings, tmp_path / "up.log"
    pipeline.load_filing(build_holding(7))
    redis.rpush(settings.agg_agent_inbox, "notional_aggregation")
    with open_dagster_instance(settings) as instance, start_up_command(log_path) as (process, *_):

        def get_triggered_runs(status):
            return [
                run
                for run in instance.get_runs()
                if tags.TRIGGER in run.tags and run.status == status
            ]

        with acquire_concurrency_slot(settings):  # blocks the run at its first step
            wait_until(
                lambda: get_triggered_runs(dg.DagsterRunStatus.STARTED), PROCESS_TIMEOUT_SECS
            )
            kill_process_tree(process)
        with start_up_command(log_path):
            wait_until(
                lambda: get_triggered_runs(dg.DagsterRunStatus.SUCCESS), PROCESS_TIMEOUT_SECS
            )
            assert read_total_market_value(redis) == 7
            assert len(get_triggered_runs(dg.DagsterRunStatus.FAILURE)) == 1


def test_up_names_option_when_port_is_in_use(cli, redis_url):
    port = redis_url.rpartition(":")[2].partition("/")[0]
    result = cli("up", "--port", port)
    assert (result.exit_code, result.stderr.strip()) == (
        1,
        f"Error: Port {port} is in use. Choose another with --port.",
    )


def test_down_succeeds_despite_invalid_setting(cli, redis, monkeypatch):
    redis.ping()
    monkeypatch.setenv("AGG_AGENT_HOT_LIMIT", "many")
    assert cli("down").output == "Stopped: embedded Redis.\n"


def test_up_crash_loop_alerts_once_and_fails_status_until_down(cli, settings, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(
        up_command,
        "_build_services",
        lambda *_: [ServiceSpec("daemon", [sys.executable, "-Sc", ""])],
    )
    for _ in range(2):
        result = cli("up", "--port", find_free_port(), "--api-port", find_free_port())
        assert result.exit_code == 1 and "The daemon keeps exiting" in result.stderr
    assert [
        (message["title"], message["urgent"]) for message in helpers.read_messages(settings)
    ] == [("up: stopped", True)]
    status = cli("status")
    assert status.exit_code == 1 and "`up` exited unexpectedly" in status.output
    cli("down")
    assert cli("status").exit_code == 0
