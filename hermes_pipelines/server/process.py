"""Run the query agent and the web server in one process, on one event loop."""

import asyncio
import gc
import os
import signal
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager

import uvicorn
import uvloop
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hermes_pipelines.client import AsyncClient
from hermes_pipelines.errors import FatalError
from hermes_pipelines.operations.processes import register_process
from hermes_pipelines.query.transport.service import run_agent_service
from hermes_pipelines.server.app import open_application
from hermes_pipelines.server.limits import HEADER_TIMEOUT_SECS, MAX_HEADER_BYTES
from hermes_pipelines.server.tokens import TokenAuthenticator
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import (
    connect_redis,
    reject_cluster,
    translate_redis_errors,
)
from hermes_pipelines.stores.redis_ownership import reject_foreign_data

_SHUTDOWN_TIMEOUT_SECS = 5
_KEEP_ALIVE_SECS = 75  # above a load balancer's usual 60 s, so that it closes first


def run_server(settings: Settings, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. `on_ready` is called with the server's URL."""
    with _bind_socket(host, port) as listener, register_process(settings, "serve"):
        with translate_redis_errors(settings), connect_redis(settings) as redis:
            reject_cluster(redis)
            reject_foreign_data(settings, redis)
        uvloop.run(_serve_until_signal(settings, listener, on_ready))


async def _serve_until_signal(
    settings: Settings, listener: socket.socket, on_ready: Callable[[str], None]
) -> None:
    stop_event, tokens = asyncio.Event(), TokenAuthenticator(settings)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop_event.set)
    async with AsyncExitStack() as agent_stack:
        agent = await agent_stack.enter_async_context(run_agent_service(settings))
        async with AsyncClient(settings, agent) as client, open_application(client, tokens) as app:
            server = _UvicornServer(app, stop_event, agent_stack.aclose)
            gc.freeze()  # otherwise full collections scan every module and stall requests
            host, port = listener.getsockname()[:2]
            on_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
            await server.serve([listener])


class _UvicornServer(uvicorn.Server):
    def __init__(
        self, app: ASGIApp, stop_event: asyncio.Event, stop_agent: Callable[[], Awaitable[None]]
    ) -> None:
        config = uvicorn.Config(
            app,
            http=_HeaderLimitProtocol,
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECS,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECS,
        )
        super().__init__(config)
        self._stop_event = stop_event
        self._stop_agent = stop_agent

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Disable uvicorn's handlers, which re-raise the signal before cleanup has finished."""
        yield

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop_event.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Stop the agent concurrently, so that each open request gets its result or a 503."""
        await asyncio.gather(super().shutdown(sockets), self._stop_agent())


class _HeaderLimitProtocol(HttpToolsProtocol):
    """Limits the size and duration of headers, which uvicorn leaves unbounded."""

    _is_reading_headers = False
    _header_bytes = 0
    _header_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_header_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_header_timer()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        self._is_reading_headers, self._header_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_reading_headers = False
        self._cancel_header_timer()
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        # Any data cancels uvicorn's keep-alive timer, even the body of an answered request.
        if self.cycle is None or self.cycle.response_complete:
            self._start_header_timer()
        if self._is_reading_headers and not self.transport.is_closing():
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self.send_400_response(
                    f"The request headers exceed the limit of {MAX_HEADER_BYTES:,} bytes."
                )

    def _start_header_timer(self) -> None:
        """Start the timer unless it is running, so that slow input cannot extend it."""
        if not self._header_timer:
            self._header_timer = self.loop.call_later(HEADER_TIMEOUT_SECS, self.transport.close)

    def _cancel_header_timer(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()
            self._header_timer = None


def _bind_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise FatalError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from None
