"""Limit request size, JSON depth and rate. Each limit is far above normal use."""

import re
from itertools import accumulate
from time import monotonic
from typing import Any

import msgspec

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.server.responses import HttpStatusError

MAX_HEADER_BYTES = 64_000
HEADER_TIMEOUT_SECS = 30
MAX_BODY_BYTES = 2_000_000
BODY_TIMEOUT_SECS = 30
MAX_JSON_DEPTH = 32
TRIGGERS_PER_SECOND = 10
TRIGGER_BURST = 1000

_JSON_STRING_PATTERN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_DEPTH_DELTAS = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
_NON_BRACKET_BYTES = bytes(byte for byte in range(256) if byte not in _DEPTH_DELTAS)


def check_json_depth(text: bytes) -> None:
    """Reject JSON nested deeper than `MAX_JSON_DEPTH`, without running a recursive parser."""
    if text.count(b"[") + text.count(b"{") > MAX_JSON_DEPTH:
        brackets = _JSON_STRING_PATTERN.sub(b"", text).translate(None, _NON_BRACKET_BYTES)
        if max(accumulate(map(_DEPTH_DELTAS.__getitem__, brackets)), default=0) > MAX_JSON_DEPTH:
            raise InvalidDataError(
                f"JSON must not be nested more than {MAX_JSON_DEPTH} levels deep."
            )


def parse_json_object(text: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text.decode("utf-8-sig"), type=dict[str, Any])
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InvalidDataError(f"The request must be one JSON object, in UTF-8: {error}.") from None


class TokenBucket:
    """A rate limiter that allows `burst` calls at once and refills at `per_second`."""

    def __init__(self, unit_name: str, per_second: int, burst: int) -> None:
        self._error_message = (
            f"The rate limit is {per_second:,} {unit_name} per second. Retry shortly."
        )
        self._per_second = per_second
        self._burst = burst
        self._tokens = float(burst)
        self._refilled_at = monotonic()

    def consume_token(self) -> None:
        now = monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._refilled_at) * self._per_second)
        self._refilled_at = now
        if self._tokens < 1:
            raise HttpStatusError(429, self._error_message)
        self._tokens -= 1
