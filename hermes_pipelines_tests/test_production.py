"""Compare the production configuration on real servers with the embedded one."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import dagster as dg
import pytest

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.client import Client
from hermes_pipelines.defs import jobs
from hermes_pipelines.ingest import loader
from hermes_pipelines.operations.locks import acquire_concurrency_slot
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests import bolt_server, servers
from hermes_pipelines_tests.cli_processes import (
    PROCESS_TIMEOUT_SECS,
    kill_process_tree,
    open_dagster_instance,
    start_cli_process,
    start_up_command,
)
from hermes_pipelines_tests.operations.notifier.fake_servers import run_notification_server
from hermes_pipelines_tests.pipeline_harness import FILING_AGGREGATES, assert_rows_match
from hermes_pipelines_tests.servers import wait_until

pytestmark = [pytest.mark.extended, pytest.mark.timeout(1200)]

POSITIONS_PER_FUND_QUERY = (
    "MATCH (f:Fund)-[:FILED]->(:Filing)-[h:HOLDS]->() "
    "RETURN f.id AS fund, count(h) AS positions ORDER BY fund"
)


def load_real_files(shared_data):
    directories = [shared_data / name for name in ("nport", "companies", "indices")]
    assert all(report.source for report in loader.load_files(directories, load_settings()))


def read_published_state():
    with Client() as client:
        keys = client.published()
        values = {name: json.loads(client.raw(name)[0]) for name in discover_aggregates()}
        for value in values.values():
            if isinstance(value, dict):
                del value["generated_at"]
        result = client.query(POSITIONS_PER_FUND_QUERY)
        assert result.ok, result.error
        briefing = client.aggregate("market_briefing").data_version
        return keys, values, briefing, result.data


def get_worker_pids(instance):
    """Return, by step key, the process ids of the workers that received the step, in order."""
    pids_by_step = {}
    for run in instance.get_runs():
        for entry in instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT):
            if name := entry.dagster_event.engine_event_data.metadata.get("Celery worker"):
                pids_by_step.setdefault(entry.step_key, []).append(
                    int(name.value.partition("@")[0])
                )
    return pids_by_step


def test_celery_cycle_survives_worker_loss_and_matches_embedded_results(
    shared_data, tmp_path, monkeypatch
):
    load_real_files(shared_data)
    subprocess.run([sys.executable, "-m", "hermes_pipelines", "refresh"], check=True)
    embedded = read_published_state()
    expected = json.loads((shared_data / "expected" / "nport.json").read_text())
    for name in FILING_AGGREGATES:
        assert_rows_match(embedded[1][name]["rows"], expected[name])

    with ExitStack() as stack:
        enter, logs = stack.enter_context, tmp_path / "logs"
        logs.mkdir()
        graph, chat = enter(bolt_server.run_bolt_server(logs)), enter(run_notification_server())
        for name, value in {
            "HERMES_DATA_DIR": tmp_path / "volume",
            "HERMES_EXECUTOR": "celery",
            "HERMES_JOB_CONCURRENCY": 2,
            "DAGSTER_POSTGRES_URL": enter(servers.run_postgres_server()),
            "REDIS_URL": enter(servers.run_redis_server(tmp_path)),
            "NEO4J_URI": graph.uri,
            "NEO4J_USERNAME": bolt_server.USERNAME,
            "NEO4J_PASSWORD": bolt_server.PASSWORD,
            "NEO4J_DATABASE": graph.create_database(),
            "HERMES_NOTIFY_URLS": chat.urls["feishu"],
            "AGG_AGENT_INTERVAL_SECS": 999_999_937,  # one cycle, at the start
        }.items():
            monkeypatch.setenv(name, str(value))
        settings = load_settings()
        load_real_files(shared_data)
        instance = enter(open_dagster_instance(settings))

        def start_worker(queue, name):
            return enter(
                start_cli_process(logs / name, "worker", "--queue", "dagster", "--queue", queue)
            )

        workers = {queue: start_worker(queue, f"{queue}.log") for queue in ("maker", "checker")}
        enter(start_cli_process(logs / "serve.log", "serve", "--port", 0))  # a second query agent
        with acquire_concurrency_slot(settings, "graph"):  # blocks the graph step until the kill
            enter(start_up_command(logs / "up.log"))
            [pid] = wait_until(
                lambda: get_worker_pids(instance).get("holdings_graph"), PROCESS_TIMEOUT_SECS
            )
            [killed_queue] = [queue for queue, process in workers.items() if process.pid == pid]
            kill_process_tree(workers[killed_queue])
        workers[killed_queue] = start_worker(killed_queue, "replacement.log")

        last_stage_filter = dg.RunsFilter(job_name=jobs.BRIEFING_STAGE.job_name)
        wait_until(
            lambda: any(run.is_finished for run in instance.get_runs(last_stage_filter)),
            2 * PROCESS_TIMEOUT_SECS,
        )
        assert [run.is_success for run in instance.get_runs()] == [True] * len(jobs.CYCLE_STAGES)
        steps = get_worker_pids(instance)
        assert len(steps["holdings_graph"]) == 2
        for queue, process in workers.items():
            assert steps[f"market_briefing.{queue}_1"] == [process.pid]

        assert read_published_state() == embedded
        with Client() as client:
            assert client.redis.zcard("agent:query_agent:instances") == 2
        titles = wait_until(lambda: get_titles_after_briefing(chat), PROCESS_TIMEOUT_SECS)
        assert set(Counter(titles).values()) == {1}
        assert "holdings_graph: published" in titles

    assert not (settings.data_dir / "dagster" / "history").exists()  # stored in Postgres
    passwords = (servers.REDIS_PASSWORD, servers.POSTGRES_PASSWORD, bolt_server.PASSWORD)
    for path in filter(
        lambda path: path.is_file(), [*settings.data_dir.rglob("*"), *logs.glob("*.log")]
    ):
        assert not any(password.encode() in path.read_bytes() for password in passwords), path


def get_titles_after_briefing(chat):
    titles = [text.splitlines()[0] for text in chat.feishu_messages]
    return "market_briefing: published" in titles and titles
