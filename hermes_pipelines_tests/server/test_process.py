import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil

from hermes_pipelines.operations import processes
from hermes_pipelines_tests.server.server_process import (
    ENDLESS_QUERY,
    FUND_COUNT_QUERY,
    build_command_options,
    start_server,
)
from hermes_pipelines_tests.servers import (
    REDIS_PASSWORD,
    find_free_port,
    run_redis_server,
    wait_until,
)


def capture_startup_error(settings, *arguments, **environment):
    process = subprocess.run(
        **build_command_options(settings, "serve", *arguments, **environment), capture_output=True
    )
    assert (process.returncode, process.stdout) == (1, "")
    (line,) = process.stderr.splitlines()
    return line


def test_serve_binds_loopback_and_registers_process(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert (
        processes.find_running_processes(server.settings)[psutil.Process(server.process.pid)]
        == "serve"
    )
    assert server.token not in server.banner


def test_serve_reports_port_in_use_in_one_line(server):
    line = capture_startup_error(server.settings, "--port", str(server.port))
    assert f"port {server.port}: Address already in use" in line


def test_serve_reports_unreachable_redis_in_one_line(settings, tmp_path):
    with run_redis_server(tmp_path) as url:
        pass
    line = capture_startup_error(settings, "--port", "0", REDIS_URL=url)
    assert "cannot be reached" in line and REDIS_PASSWORD not in line


def test_shutdown_responds_to_open_requests_and_stops_workers(published_settings):
    with start_server(published_settings) as server, ThreadPoolExecutor(1) as pool:
        wait_until_running = server.create_query_waiter()
        response_future = pool.submit(
            server.full_client.post, "/query", json={"query": ENDLESS_QUERY}
        )
        wait_until_running()
        workers = psutil.Process(server.process.pid).children()
        server.process.send_signal(signal.SIGINT)
        assert (
            response_future.result().status_code,
            server.process.wait(60),
            server.read_log(),
        ) == (503, 0, "")
        assert not any(worker.is_running() for worker in workers)


def test_serve_rate_limits_each_token_and_survives_redis_outage(settings, tmp_path):
    port = find_free_port()
    environment = {
        "REDIS_URL": f"redis://:{REDIS_PASSWORD}@127.0.0.1:{port}/0",
        "HERMES_API_TOKEN": "planted-full",
        "HERMES_API_READ_TOKEN": "planted-reader",
        "HERMES_API_RATE_LIMIT": "5",
    }
    with ExitStack() as stack:
        with run_redis_server(tmp_path, port):
            server = stack.enter_context(start_server(settings, **environment))
            wait_until(lambda: server.reader_client.get("/graph/schema").status_code == 429)
        responses = [
            server.anonymous_client.get("/healthz"),
            server.full_client.get("/aggregates/notional_aggregation"),
            server.full_client.post("/query", json={"query": FUND_COUNT_QUERY}),
            server.full_client.post("/triggers", json={}),
        ]
        assert [response.status_code for response in responses] == [503] * 4
        assert not any(REDIS_PASSWORD in response.text for response in responses)
        with run_redis_server(tmp_path, port):
            wait_until(lambda: server.anonymous_client.get("/healthz").json() == {"status": "ok"})
            server.process.terminate()
            assert server.process.wait(60) == 0
    assert not (settings.data_dir / "api_token").exists()
