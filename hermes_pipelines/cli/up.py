"""The services that `up` runs, and their addresses."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click
from filelock import FileLock, Timeout

from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.defs.run_history import verify_run_history
from hermes_pipelines.errors import FatalError, HermesError
from hermes_pipelines.operations import processes
from hermes_pipelines.operations.monitoring import cycle_alerts, sensor_ticks
from hermes_pipelines.operations.notifier.notifier import JobNotifier, flush_outbox
from hermes_pipelines.operations.service_supervisor import (
    ServiceSpec,
    stop_orphaned_services,
    supervise_services,
)
from hermes_pipelines.settings import Settings, get_variable_name
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.redis_connection import (
    connect_redis,
    get_redacted_url,
    reject_cluster,
    translate_redis_errors,
)
from hermes_pipelines.stores.redis_ownership import reject_foreign_data

_HOST = "127.0.0.1"
_CODE_LOCATION_NAME = "hermes_pipelines"
_CODE_SERVER_PROBE_MODULE = "hermes_pipelines.defs.runtime.code_server_probe"
_PROBE_TIMEOUT_SECS = 30
_DAEMON_HEARTBEAT_TIMEOUT_SECS = 120


def run_services(settings: Settings, ui_port: int, api_port: int) -> None:
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(settings.ensure_directory("locks") / "up.lock", timeout=0))
        except Timeout:
            raise FatalError(
                "`up` is already running for this data directory. Stop it with "
                "`hermes-pipelines down`."
            ) from None
        stack.enter_context(processes.register_process(settings, "up"))
        stop_orphaned_services(settings)
        verify_run_history(settings)
        for option, port_number in (("--port", ui_port), ("--api-port", api_port)):
            if _is_listening(socket.AF_INET, (_HOST, port_number)):
                raise FatalError(f"Port {port_number} is in use. Choose another with {option}.")
        if not settings.redis_url and embedded_redis.start_server(
            settings.ensure_directory("redis")
        ):
            stack.callback(embedded_redis.stop_server, settings.ensure_directory("redis"))
        with translate_redis_errors(settings), connect_redis(settings) as redis:
            reject_cluster(redis)
            reject_foreign_data(settings, redis)
        temp_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hermes-")))
        _supervise_services(
            settings,
            _build_services(settings, temp_directory, ui_port, api_port),
            ui_port,
            api_port,
        )
    click.echo("Stopped.")


def _supervise_services(
    settings: Settings, services: list[ServiceSpec], ui_port: int, api_port: int
) -> None:
    marker_path = processes.get_supervisor_marker_path(settings)

    def handle_ready() -> None:
        marker_path.touch()
        _print_addresses(settings, ui_port, api_port)

    def handle_restart(name: str, cause: str) -> None:
        click.echo(f"The {name} {cause}, and was restarted.", err=True)

    had_alerts = False

    def send_alerts() -> None:
        """Send the cycle's alerts, which `watch_sensor` cannot do while it is off or hangs."""
        nonlocal had_alerts
        try:
            has_alerts = bool(cycle_alerts.get_cycle_alerts(settings))
            # Wait for a second check: the sensors tick again soon after the machine was asleep.
            if had_alerts:
                cycle_alerts.send_cycle_alert_changes(settings)
                flush_outbox(settings)
            had_alerts = has_alerts
        except (HermesError, OSError) as error:
            click.echo(f"The staleness check failed: {error}", err=True)

    try:
        supervise_services(services, settings, handle_ready, handle_restart, send_alerts)
    except FatalError as error:
        # Without the marker, start-up failed and the operator already sees the error.
        if marker_path.exists():
            notifier = JobNotifier(settings, "up")
            # Deduplicate per day, because a service manager may restart `up` repeatedly.
            idempotency_key = f"{error} {datetime.now(UTC).date()}"
            notifier.post_alert(
                "stopped",
                f"{error} No jobs are running.",
                urgent=True,
                idempotency_key=idempotency_key,
            )
            notifier.send_pending()
        raise
    marker_path.unlink(missing_ok=True)


def _build_services(
    settings: Settings, temp_directory: Path, ui_port: int, api_port: int
) -> list[ServiceSpec]:
    code_socket = str(temp_directory / "code.sock")
    workspace_path = temp_directory / "workspace.yaml"
    location = {"grpc_server": {"socket": code_socket, "location_name": _CODE_LOCATION_NAME}}
    workspace_path.write_text(json.dumps({"load_from": [location]}))
    environment = {
        "DAGSTER_HOME": str(ensure_dagster_home(settings)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        get_variable_name("data_dir"): str(settings.data_dir),
    }

    def build_service(
        name: str,
        *arguments: str,
        is_ready: Callable[[], bool] = lambda: True,
        is_healthy: Callable[[], bool] = lambda: True,
        is_proxy: bool = False,
    ) -> ServiceSpec:
        command = [sys.executable, "-m", *arguments]
        return ServiceSpec(name, command, is_ready, environment, is_healthy, is_proxy)

    def run_probe(*arguments: str) -> bool:
        # A tick needs both the daemon and the code server. Dagster's probes take seconds, so they
        # only distinguish a hung service from sensors that are switched off.
        return sensor_ticks.has_recent_tick(settings) or _run_probe_command(arguments, environment)

    log_options = ("--log-level", "warning")
    workspace_options = ("--workspace", str(workspace_path))
    return [
        build_service(
            "query service",
            *("hermes_pipelines", "serve", "--port", str(api_port)),
        ),
        build_service(
            "code server",
            # Unlike `dagster api grpc`, this proxy reloads the definitions when the UI asks.
            *("dagster", "code-server", "start", "--module-name", "hermes_pipelines.definitions"),
            *log_options,
            *("--socket", code_socket, "--location-name", _CODE_LOCATION_NAME),
            is_ready=partial(_is_listening, socket.AF_UNIX, code_socket),
            is_healthy=partial(run_probe, _CODE_SERVER_PROBE_MODULE, code_socket),
            is_proxy=True,
        ),
        build_service(
            "daemon",
            *("dagster._daemon", "run", *workspace_options, *log_options),
            is_healthy=partial(run_probe, "dagster._daemon", "liveness-check"),
        ),
        build_service(
            "UI",
            *("dagster_webserver", "--host", _HOST, "--port", str(ui_port)),
            *workspace_options,
            *log_options,
            *("--dagster-log-level", "warning"),
            is_ready=partial(_is_listening, socket.AF_INET, (_HOST, ui_port)),
        ),
    ]


def _run_probe_command(arguments: Sequence[str], environment: dict[str, str]) -> bool:
    tolerance = {"DAGSTER_DAEMON_HEARTBEAT_TOLERANCE": str(_DAEMON_HEARTBEAT_TIMEOUT_SECS)}
    try:
        subprocess.run(
            [sys.executable, "-m", *arguments],
            env=os.environ | environment | tolerance,
            capture_output=True,
            timeout=_PROBE_TIMEOUT_SECS,
            check=True,
        )
    except subprocess.SubprocessError:
        return False
    return True


def _is_listening(family: socket.AddressFamily, address: str | tuple[str, int]) -> bool:
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def _print_addresses(settings: Settings, ui_port: int, api_port: int) -> None:
    click.echo(f"Dagster UI     http://{_HOST}:{ui_port}")
    click.echo(f"Query service  http://{_HOST}:{api_port}")
    click.echo(f"Redis          {get_redacted_url(settings)}")
    click.echo(f"Drop files in  {settings.ensure_directory('inbox')}")
    click.echo(f"A cycle runs every {settings.agg_agent_interval_secs} s. Ctrl-C stops everything.")
