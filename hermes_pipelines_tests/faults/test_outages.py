"""Test Redis outages, a full disk and concurrent runs."""

import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from redis import Redis

from hermes_pipelines.errors import ServiceDown
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.faults import steps
from hermes_pipelines_tests.pipeline_harness import PipelineHarness, build_holding
from hermes_pipelines_tests.servers import find_free_port, run_redis_server

COMMAND = [sys.executable, "-m", "hermes_pipelines"]


def run_cli(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, check=False)


def test_refresh_repopulates_redis_after_empty_restart(tmp_path, monkeypatch):
    port = find_free_port()
    with run_redis_server(tmp_path, port) as url:
        monkeypatch.setenv("REDIS_URL", url)
        pipeline = PipelineHarness(load_settings(), tmp_path / "files")
        pipeline.load_filing(build_holding(3))
        pipeline.refresh_aggregate()
    with pytest.raises(ServiceDown, match="cannot be reached"):
        pipeline.refresh_aggregate()
    with run_redis_server(tmp_path, port), Redis.from_url(url) as redis:
        steps.refresh_aggregates(pipeline.settings, None)
        assert steps.read_published_totals(redis) == [3, 3]


def test_embedded_redis_persists_published_values_across_kill(pipeline, redis):
    pipeline.load_filing(build_holding(3))
    steps.refresh_aggregates(pipeline.settings, None)
    server = psutil.Process(redis.info("server")["process_id"])
    server.kill()
    with suppress(psutil.TimeoutExpired):
        server.wait(1)
    assert steps.read_published_totals(redis) == [3, 3]


def test_refresh_reports_redis_out_of_memory_and_retains_old_value(pipeline, redis):
    pipeline.load_filing(build_holding(3), fund=1)
    steps.refresh_aggregates(pipeline.settings, None)
    pipeline.load_filing(build_holding(40), fund=2)
    redis.config_set("maxmemory", 1)
    with pytest.raises(ServiceDown, match="out of memory"):
        pipeline.refresh_aggregate()
    assert steps.read_published_totals(redis) == [3, 3]
    redis.config_set("maxmemory", 0)
    steps.refresh_aggregates(pipeline.settings, None)
    assert steps.read_published_totals(redis) == [43, 43]


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("a small file system cannot be mounted here")
    monkeypatch.setenv("HERMES_DATA_DIR", str(disk / "data"))
    yield disk
    embedded_redis.stop_server(disk / "data" / "redis")
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill_disk(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


@pytest.mark.extended
def test_full_disk_loses_no_data_and_jobs_resume_after_space_is_freed(small_disk, tmp_path):
    pipeline = PipelineHarness(load_settings(), tmp_path / "files")
    pipeline.load_filing(build_holding(3), fund=1)
    assert run_cli("refresh", *steps.AGGREGATES).returncode == 0
    pipeline.load_filing(build_holding(40), fund=2)
    later_filing = pipeline.write_filing(build_holding(500), fund=3)

    fill_disk(small_disk)
    for failed_process in (run_cli("load", later_filing), run_cli("refresh", *steps.AGGREGATES)):
        output = failed_process.stdout + failed_process.stderr
        assert failed_process.returncode == 1
        assert "Traceback" not in output
        assert "disk is full" in output
    with connect_redis(pipeline.settings) as redis:
        assert steps.read_published_totals(redis) == [3, 3]
        (small_disk / "filler").unlink()
        for arguments in (
            ["resume", "--all"],
            ["load", later_filing],
            ["refresh", *steps.AGGREGATES],
        ):
            completed = run_cli(*arguments)
            assert completed.returncode == 0, completed.stdout + completed.stderr
        assert steps.read_published_totals(redis) == [543, 543]


@pytest.mark.extended
def test_concurrent_refreshes_both_succeed_and_compute_once(pipeline, redis):
    pipeline.load_filing(build_holding(3), build_holding(40))
    processes = [
        subprocess.Popen([*COMMAND, "refresh"], stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    lines = [
        line.split() for process in processes for line in process.communicate()[0].splitlines()
    ]
    assert [process.returncode for process in processes] == [0, 0]
    for name in (*steps.AGGREGATES, "holdings_graph", "fund_documents"):
        assert sorted(line[1] for line in lines if line[0] == name) == ["published", "unchanged"]
    assert steps.read_published_totals(redis) == [43, 43]
    assert steps.read_graph_total(pipeline.settings) == 43
