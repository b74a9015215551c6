"""Classify job errors. The class determines retries, alerts and demotion."""

import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from hermes_pipelines import errors

ErrorClass = Literal[
    "service down", "authentication", "bad data", "fatal", "check", "killed", "unknown"
]

_ERROR_CLASSES: dict[type[Exception], ErrorClass] = {
    errors.ServiceDown: "service down",
    errors.AuthenticationError: "authentication",
    errors.InvalidDataError: "bad data",
    errors.NotPublished: "bad data",
    errors.FatalError: "fatal",
    errors.CheckFailedError: "check",
}
# Matched by name to avoid importing the libraries: builtins, redis-py, httpx and openai.
_CONNECTION_ERROR_NAMES = {
    "TimeoutError",
    "ConnectionError",
    "TransportError",
    "APIConnectionError",
}
# Matched by text, because DuckDB, Arrow and SQLite do not expose errno.
_DISK_FULL_MESSAGES = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EROFS)), "disk is full")


class EscalationError(errors.CheckFailedError):
    """The job escalates its work to an operator. `files` are attached to the alert."""

    def __init__(self, message: str, files: Sequence[Path] = ()) -> None:
        super().__init__(message)
        self.files = files


class ClassifiedError(Struct, frozen=True):
    kind: ErrorClass
    message: str
    escalated: bool = False
    files: tuple[str, ...] = ()
    wait_secs: float = 0.0
    """The retry delay requested by a rate limit."""


RUN_KILLED = ClassifiedError(
    "killed", "The run was killed before it finished. The next run repeats its work."
)
DISK_FULL = ClassifiedError(
    "fatal", "The data directory's disk is full or read-only. Free up disk space."
)


def classify_error(error: BaseException) -> ClassifiedError:
    """Classify `error`. The resulting message is not redacted."""
    if not isinstance(error, Exception):
        return RUN_KILLED
    if any(map(_is_disk_full_error, _iter_error_chain(error))):
        return DISK_FULL
    if isinstance(error, EscalationError):
        return ClassifiedError("check", str(error), True, tuple(map(str, error.files)))
    for error_type, error_class in _ERROR_CLASSES.items():
        if isinstance(error, error_type):
            return ClassifiedError(
                error_class, str(error), wait_secs=getattr(error, "wait_secs", None) or 0.0
            )
    return ClassifiedError(_classify_third_party_error(error), f"{type(error).__name__}: {error}")


def _classify_third_party_error(error: Exception) -> ErrorClass:
    status_code = getattr(getattr(error, "response", error), "status_code", None)
    class_names = {base_class.__name__ for base_class in type(error).__mro__}
    if status_code in (401, 403, 407) or "AuthenticationError" in class_names:
        return "authentication"
    if status_code in (408, 429, *range(500, 600)) or class_names & _CONNECTION_ERROR_NAMES:
        return "service down"
    return "unknown"


def _is_disk_full_error(error: BaseException) -> bool:
    # A HermesError may quote a user's file, and an HTTP error refers to the remote disk.
    is_local_error = not isinstance(error, errors.HermesError) and not hasattr(error, "status_code")
    return is_local_error and any(text in str(error) for text in _DISK_FULL_MESSAGES)


def _iter_error_chain(error: BaseException | None) -> Iterator[BaseException]:
    seen_ids: set[int] = set()
    while error and id(error) not in seen_ids:
        seen_ids.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
