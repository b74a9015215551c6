"""The worker entry point: `python -m hermes_pipelines.query.workers SOURCE PARENT_PID`."""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import BinaryIO

import msgspec

from hermes_pipelines.errors import HermesError
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.query.contract import get_error_kind
from hermes_pipelines.query.workers.backends import BACKENDS, WorkerBackend
from hermes_pipelines.query.workers.protocol import (
    LENGTH_PREFIX,
    WorkerRequest,
    WorkerResponse,
    encode_frame,
)
from hermes_pipelines.settings import Settings


def main(source: str, parent_pid: int) -> None:
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    request_stream, response_stream = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # keep library output on stdout out of the response stream
    if not (settings_frame := _read_frame(request_stream)):
        return
    settings = msgspec.json.decode(
        settings_frame, type=Settings, dec_hook=lambda target_type, text: target_type(text)
    )
    backend = BACKENDS[source](settings)
    with suppress(Exception):  # the first query raises the same error and reports it
        backend.warm_up()
    response = WorkerResponse()  # signals readiness
    while True:
        response_stream.write(encode_frame(response))
        response_stream.flush()
        if not (request_frame := _read_frame(request_stream)):
            return
        response = _execute_request(
            settings, backend, msgspec.json.decode(request_frame, type=WorkerRequest)
        )


def _execute_request(
    settings: Settings, backend: WorkerBackend, worker_request: WorkerRequest
) -> WorkerResponse:
    started_at = time.perf_counter()
    try:
        entry = backend.run_request(worker_request)
    except Exception as error:
        message = str(error) if isinstance(error, HermesError) else repr(error)
        return WorkerResponse(
            error=redact_secrets(message, settings), error_kind=get_error_kind(error)
        )
    return WorkerResponse(
        msgspec.structs.replace(entry, cost_secs=time.perf_counter() - started_at)
    )


def _read_frame(stream: BinaryIO) -> bytes:
    header = stream.read(LENGTH_PREFIX.size)
    return header and stream.read(LENGTH_PREFIX.unpack(header)[0])


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(0.25)
    os._exit(1)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main(sys.argv[1], int(sys.argv[2]))
    os._exit(0)
