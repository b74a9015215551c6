"""The agent's handle on one worker process."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from typing import Any, Self

import msgspec
import psutil

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.workers.protocol import LENGTH_PREFIX, WorkerResponse, encode_frame

_SIGTERM_GRACE_SECS = 0.3
_WORKER_MODULE = "hermes_pipelines.query.workers"

_decode_response = msgspec.json.Decoder(WorkerResponse).decode


class WorkerProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._kill_error: HermesError | None = None
        self.idle_since = 0.0

    @classmethod
    async def spawn(cls, source: str) -> Self:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", _WORKER_MODULE, source, str(os.getpid())),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=1 << 20,
            start_new_session=True,  # Ctrl-C goes to the agent, which then stops its workers
        )
        return cls(process)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None and not self._kill_error

    def get_memory_bytes(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.pid).memory_info().rss
        return 0

    async def send_and_receive(self, message: Any) -> WorkerResponse:
        request_stream, response_stream = self._process.stdin, self._process.stdout
        assert request_stream and response_stream
        try:
            request_stream.write(encode_frame(message))
            (length,) = LENGTH_PREFIX.unpack(await response_stream.readexactly(LENGTH_PREFIX.size))
            return _decode_response(await response_stream.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            return_code = await self._process.wait()
            cause = (
                signal.strsignal(-return_code) if return_code < 0 else f"exit status {return_code}"
            )
            crash_message = (
                f"The worker for this query crashed ({cause}). Other queries are not affected."
            )
            raise self._kill_error or HermesError(crash_message) from None

    def kill(self, error: HermesError) -> None:
        """Send SIGKILL, and fail the pending request with `error`."""
        self._kill_error = error
        self._send_signal(signal.SIGKILL)

    async def stop(self) -> None:
        """Send SIGTERM, then SIGKILL after a grace period, and wait for the process to exit."""
        self._send_signal(signal.SIGTERM)
        kill_timer = asyncio.get_running_loop().call_later(
            _SIGTERM_GRACE_SECS, self._send_signal, signal.SIGKILL
        )
        await self._process.wait()
        kill_timer.cancel()

    def _send_signal(self, signal_number: int) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)
