"""Install examples/team_project and this project as wheels, and run them on a stock instance."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import pytest

from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.operations.locks import acquire_concurrency_slot
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests import servers
from hermes_pipelines_tests.cli_processes import (
    PROCESS_TIMEOUT_SECS,
    kill_process_tree,
    start_module_process,
)

pytestmark = [pytest.mark.extended, pytest.mark.timeout(1200)]

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "team_project"
LOCATION_MODULE = "fund_reports.definitions"


def run_module(*arguments, **options):
    command = [sys.executable, "-m", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """Return a directory in which both wheels are installed, without their dependencies."""
    wheel_directory, target = tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("site")
    for project in (ROOT, EXAMPLE):
        run_module("hatchling", "build", "-t", "wheel", "-d", wheel_directory, cwd=project)
    options = [
        "--python",
        sys.executable,
        "--offline",
        "--no-cache",
        "--no-deps",
        "--target",
        target,
    ]
    run_module("uv", "pip", "install", *options, *wheel_directory.iterdir())
    return target


@pytest.fixture(autouse=True)
def installed_wheels(site_directory, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site_directory))


def test_team_project_unit_tests_pass_on_installed_wheels(site_directory, tmp_path, data_dir):
    script = "import hermes_pipelines; print(hermes_pipelines.__file__)"
    assert subprocess.check_output([sys.executable, "-c", script]).startswith(bytes(site_directory))
    tests = shutil.copytree(EXAMPLE / "fund_reports_tests", tmp_path / "tests")
    assert "2 passed" in run_module("pytest", tests, "--basetemp", tmp_path / "base")
    assert not data_dir.exists()  # the overridden resources replaced HERMES_DATA_DIR


def test_team_project_cycle_survives_killed_code_server_on_stock_instance(
    redis_url, tmp_path, monkeypatch
):
    home, port = tmp_path / "home", servers.find_free_port()
    home.mkdir()
    shutil.copy(EXAMPLE / "dagster.yaml", home)
    with ExitStack() as stack:
        postgres_url = stack.enter_context(servers.run_postgres_server())
        for name, value in {
            "DAGSTER_HOME": home,
            "DAGSTER_POSTGRES_URL": postgres_url.replace("postgresql:", "postgresql+psycopg2:"),
            "REDIS_URL": redis_url,
            "AGG_AGENT_INTERVAL_SECS": 999_999_937,  # one cycle, at the start
        }.items():
            monkeypatch.setenv(name, str(value))
        instance = stack.enter_context(dg.DagsterInstance.get())
        run_module("hermes_pipelines", "load", EXAMPLE / "fund_reports_tests" / "filing.xml")

        def start_code_server(log_name):
            arguments = ["api", "grpc", "-m", LOCATION_MODULE, "-h", "127.0.0.1", "-p", port]
            return stack.enter_context(
                start_module_process(tmp_path / log_name, "dagster", *arguments)
            )

        def wait_for_run(stage, predicate):
            run_filter = dg.RunsFilter(job_name=stage.job_name)
            return servers.wait_until(
                lambda: next(filter(predicate, instance.get_runs(run_filter)), None),
                PROCESS_TIMEOUT_SECS,
                poll_interval_secs=0.5,
            )

        with acquire_concurrency_slot(load_settings()):  # blocks the first run until the kill
            code_server = start_code_server("code.log")
            servers.wait_until(lambda: servers.is_listening(port), PROCESS_TIMEOUT_SECS)
            daemon_arguments = ["run", "--grpc-host", "127.0.0.1", "--grpc-port", port]
            stack.enter_context(
                start_module_process(tmp_path / "daemon.log", "dagster._daemon", *daemon_arguments)
            )
            killed_run = wait_for_run(jobs.INGEST_STAGE, lambda run: tags.LOCKED in run.tags)
            kill_process_tree(code_server)
        assert instance.get_run_by_id(killed_run.run_id).status == dg.DagsterRunStatus.STARTED
        start_code_server("restarted.log")

        wait_for_run(jobs.BRIEFING_STAGE, lambda run: run.is_finished)
        *later_runs, first_run = instance.get_runs()
        assert (first_run.run_id, first_run.is_failure) == (killed_run.run_id, True)
        assert [run.is_success for run in later_runs] == [True] * len(jobs.CYCLE_STAGES)

        selection = ["--select", "currency_weights,regional_weight", "--partition", "europe"]
        run_module("dagster", "asset", "materialize", "-m", LOCATION_MODULE, *selection)
        assert instance.get_materialized_partitions(dg.AssetKey("regional_weight")) == {"europe"}

    assert "EUR,1,300" in run_module("hermes_pipelines", "show", "currency_mix", "--csv")
