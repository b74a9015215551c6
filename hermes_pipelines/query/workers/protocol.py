"""The protocol between the agent and a worker: length-prefixed JSON frames."""

import struct
from typing import Any

import msgspec

from hermes_pipelines.query.contract import CacheEntry, ErrorKind, QueryRequest
from hermes_pipelines.settings import SecretValue

LENGTH_PREFIX = struct.Struct("!I")


class WorkerRequest(msgspec.Struct, frozen=True):
    id: str
    """Tags the transaction on a remote server, so that it can be terminated."""
    request: QueryRequest


class WorkerResponse(msgspec.Struct, frozen=True):
    entry: CacheEntry | None = None
    error: str = ""
    error_kind: ErrorKind = "failed"


def encode_frame(message: Any) -> bytes:
    body = msgspec.json.encode(message, enc_hook=_encode_setting)
    return LENGTH_PREFIX.pack(len(body)) + body


def _encode_setting(value: Any) -> str:
    """Encode a setting. Secrets are revealed, since no other process can read the pipe."""
    return value.reveal() if isinstance(value, SecretValue) else str(value)
