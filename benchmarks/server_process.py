"""Run the server in a subprocess, with an extra baseline route that is a plain Redis GET.

The subprocess runs this module. Importing the A2A client here would enable the SDK's tracing.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.harness import PROJECT_ROOT
from hermes_pipelines.server.tokens import TokenRole, load_token
from hermes_pipelines.settings import Settings, load_settings

_WRK_REPORT_SCRIPT = """
function done(summary, latency)
    local e = summary.errors
    print(string.format("[%f, %f, %f, %d]", summary.requests / summary.duration * 1e6,
        latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass(frozen=True, order=True)
class LoadTestResult:
    requests_per_sec: float
    p50_ms: float
    p99_ms: float


@dataclass(frozen=True)
class BenchmarkServer:
    settings: Settings
    url: str

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {load_token(self.settings, TokenRole.READER).reveal()}"}

    def run_load_test(self, path: str, connections: int, task: object = None) -> LoadTestResult:
        lines = [f"wrk.headers['{name}'] = '{value}'" for name, value in self.headers.items()]
        if task:
            lines += ["wrk.method = 'POST'", f"wrk.body = [==[{json.dumps(task)}]==]"]
        script = self.settings.ensure_directory() / "load.lua"
        script.write_text("\n".join([*lines, _WRK_REPORT_SCRIPT]))
        options = ["-t1", f"-c{connections}", "-d1s", "--timeout", "30s", "-s", script]
        report = subprocess.check_output(["wrk", *options, self.url + path], text=True)
        *metrics, error_count = json.loads(report.splitlines()[-1])
        if error_count:
            raise RuntimeError(f"Requests to {path} failed:\n{report}")
        return LoadTestResult(*metrics)


@contextmanager
def start_server(settings: Settings) -> Iterator[BenchmarkServer]:
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.server_process"],
        cwd=PROJECT_ROOT,
        env=os.environ | {"HERMES_DATA_DIR": str(settings.data_dir)},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert server.stdout
            yield BenchmarkServer(settings, server.stdout.readline().strip())
        finally:
            server.terminate()


def _serve_with_baseline_route() -> None:
    from starlette.responses import Response
    from starlette.routing import Route

    from hermes_pipelines.server import app, process, routes

    def build_routes(gateway):
        async def get_redis_value(request):
            value = await gateway.client.redis.get(request.path_params["key"])
            return Response(value, media_type="application/json")

        return [Route("/bare/{key}", get_redis_value), *routes.build_http_routes(gateway)]

    app.build_http_routes = build_routes
    process.run_server(load_settings(), "127.0.0.1", 0, lambda url: print(url, flush=True))


if __name__ == "__main__":
    _serve_with_baseline_route()
