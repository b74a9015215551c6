import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from hermes_pipelines import cli
from hermes_pipelines.client import Client
from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.operations.locks import acquire_concurrency_slot
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.cli_processes import PROCESS_TIMEOUT_SECS, start_cli_process
from hermes_pipelines_tests.pipeline_harness import FILING_AGGREGATES, build_holding
from hermes_pipelines_tests.servers import wait_until


@pytest.mark.parametrize("value", ["4", "1,4", "0,0", "4,-1", "4,1,1", "four,one"])
def test_worker_rejects_invalid_autoscale_range(value):
    result = CliRunner().invoke(cli.main, ["worker", "--autoscale", value])
    assert (result.exit_code, "Expected MAX,MIN" in result.output) == (2, True)


def test_worker_rejects_autoscale_with_concurrency():
    result = CliRunner().invoke(cli.main, ["worker", "--autoscale", "4,1", "--concurrency", "2"])
    assert (result.exit_code, "not both" in result.output) == (2, True)


@pytest.mark.extended
def test_worker_autoscale_grows_with_queued_steps_and_shrinks_when_idle(
    pipeline, redis_url, tmp_path, monkeypatch
):
    pipeline.load_filing(build_holding(100), build_holding(20))
    for name, value in {
        "REDIS_URL": redis_url,
        "HERMES_EXECUTOR": "celery",
        "HERMES_JOB_CONCURRENCY": "2",
        "AUTOSCALE_KEEPALIVE": "1",
        "DAGSTER_HOME": str(ensure_dagster_home(pipeline.settings)),
    }.items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    command = [sys.executable, "-m", "dagster", "asset", "materialize"]
    command += ["-m", "hermes_pipelines.definitions", "--select", ",".join(FILING_AGGREGATES)]

    with start_cli_process(tmp_path / "worker.log", "worker", "--autoscale", "3,1") as worker:

        def wait_for_pool_size(expected_size):
            get_children = psutil.Process(worker.pid).children
            wait_until(lambda: len(get_children()) == expected_size, PROCESS_TIMEOUT_SECS)

        wait_for_pool_size(1)
        with acquire_concurrency_slot(settings):  # the steps must run beside this job
            with acquire_concurrency_slot(settings):  # blocks all three steps
                run = subprocess.Popen(command)
                wait_for_pool_size(3)
            assert run.wait(PROCESS_TIMEOUT_SECS) == 0
        wait_for_pool_size(1)

    with Client() as client:
        rows = client.aggregate("asset_holdings_trend").rows
    assert sum(row["market_value_usd"] for row in rows) == 120
