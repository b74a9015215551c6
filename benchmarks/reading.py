"""Benchmark precomputed reads: `Client` against Feast, and the CLI against a bare import."""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import msgspec

from benchmarks.harness import CACHE_DIRECTORY, BenchmarkMeasurement, measure_command
from benchmarks.small_market import create_small_market
from hermes_pipelines.client import Client
from hermes_pipelines.settings import SecretValue, Settings
from hermes_pipelines_tests.servers import run_redis_server

_FEAST_REQUIREMENT = "feast[redis]==0.69.0"
_SMALL_AGGREGATE, _LARGE_AGGREGATE = "asset_holdings_trend", "notional_aggregation"
_QUERY = "MATCH (f:Fund) RETURN count(f) AS funds"
_READ_COUNT, _ROUND_COUNT = 200, 7


def run_benchmark() -> list[BenchmarkMeasurement]:
    with create_small_market(_SMALL_AGGREGATE, _LARGE_AGGREGATE, "holdings_graph") as settings:
        with Client(settings) as client:
            assert client.query(_QUERY, name="funds").ok
            measure_command(["hermes-pipelines", "refresh", "hot_queries"], settings)
            values = {
                name: client.raw(name)[0] for name in ("funds", _SMALL_AGGREGATE, _LARGE_AGGREGATE)
            }
            keys = client.published()
        with run_redis_server(
            settings.ensure_directory("peer")
        ) as url:  # Feast needs TCP, so both use it.
            tcp_client = Client(msgspec.structs.replace(settings, redis_url=SecretValue(url)))
            tcp_client.redis.mset({keys[name]: value for name, value in values.items()})
            measurements = [
                measurement
                for name, value in values.items()
                for measurement in _compare_with_feast(tcp_client, url, name, value)
            ]
        return [*measurements, *_measure_cli_reads(settings)]


def _compare_with_feast(
    client: Client, url: str, name: str, value: bytes
) -> list[BenchmarkMeasurement]:
    """Compare read latency. Feast stores one feature, its fastest form, and uses our decoder."""

    url_parts, client_times, feast_times, decode_times = urlsplit(url), [], [], []
    with tempfile.TemporaryDirectory() as temp_directory:
        (value_file := Path(temp_directory, "value.json")).write_bytes(value)
        script = Path(__file__).with_name("peers") / "feast_online.py"
        address = f"{url_parts.hostname}:{url_parts.port},password={url_parts.password}"
        with subprocess.Popen(
            [_ensure_feast_environment(), "-P", script, temp_directory, address, value_file],
            env={"FEAST_USAGE": "False"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as peer:
            for _ in range(_ROUND_COUNT):
                print(_READ_COUNT, file=peer.stdin, flush=True)
                output_line = next(line for line in peer.stdout if line.startswith("median"))
                feast_times.append(float(output_line.split()[1]) * 1e6)
                client_times.append(_measure_median_microseconds(lambda: client.aggregate(name)))
                decode_times.append(
                    _measure_median_microseconds(lambda: msgspec.json.decode(value))
                )
    label = f"`Client.aggregate`, {len(value) / 1000:,.1f} KB"
    return [
        BenchmarkMeasurement(
            label, min(client_times), "µs", "Feast", min(feast_times), "theirs/ours", min_target=2
        ),
        BenchmarkMeasurement(
            "Of that, decoding the JSON, which both must do", min(decode_times), "µs"
        ),
    ]


def _measure_median_microseconds(operation: Callable[[], object]) -> float:
    return (
        median(timeit.repeat(operation, "import gc; gc.enable()", number=1, repeat=_READ_COUNT))
        * 1e6
    )


def _ensure_feast_environment() -> Path:
    """Install Feast, which needs an older redis-py, in its own venv and return that interpreter."""
    venv_directory, uv = CACHE_DIRECTORY / "feast-venv", Path(sys.executable).with_name("uv")
    if not venv_directory.exists():
        subprocess.run([uv, "venv", "-q", "-p", sys.executable, venv_directory], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "-p", venv_directory, _FEAST_REQUIREMENT, "msgspec"],
        check=True,
    )
    return venv_directory / "bin" / "python"


def _measure_cli_reads(settings: Settings) -> list[BenchmarkMeasurement]:
    commands = {
        "floor": ["python", "-c", "import redis"],
        "`hermes-pipelines show`": ["hermes-pipelines", "show", _LARGE_AGGREGATE],
        "A cached `hermes-pipelines query`": ["hermes-pipelines", "query", _QUERY],
    }
    rounds = [
        [measure_command(arguments, settings).duration_secs for arguments in commands.values()]
        for _ in range(10)
    ]
    min_durations = dict(zip(commands, map(min, zip(*rounds, strict=True)), strict=True))
    baseline_secs = min_durations.pop("floor")
    return [
        BenchmarkMeasurement(
            label, duration_secs, "s", '`python -c "import redis"`', baseline_secs, max_target=2
        )
        for label, duration_secs in min_durations.items()
    ]
