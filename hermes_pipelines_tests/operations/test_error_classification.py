import errno
import os
import sqlite3

import httpx
import pytest
import redis

from hermes_pipelines import errors
from hermes_pipelines.operations.error_classification import EscalationError, classify_error


def make_http_error(status_code):
    request = httpx.Request("GET", "http://127.0.0.1/")
    return httpx.HTTPStatusError("", request=request, response=httpx.Response(status_code))


def chain_errors(error, cause):
    error.__cause__ = cause
    return error


DISK_FULL_ERROR = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("error", "expected_class"),
    [
        (errors.ServiceDown("x"), "service down"),
        (TimeoutError(), "service down"),
        (ConnectionRefusedError(), "service down"),
        (redis.ConnectionError(), "service down"),
        (httpx.ReadTimeout("x"), "service down"),
        (make_http_error(429), "service down"),
        (make_http_error(503), "service down"),
        (errors.AuthenticationError("x"), "authentication"),
        (redis.AuthenticationError(), "authentication"),
        (make_http_error(401), "authentication"),
        (errors.InvalidDataError("x"), "bad data"),
        (errors.InvalidDataError(f"Row 3 says {DISK_FULL_ERROR}"), "bad data"),
        (errors.FatalError("x"), "fatal"),
        (DISK_FULL_ERROR, "fatal"),
        (chain_errors(errors.InvalidDataError("x"), DISK_FULL_ERROR), "fatal"),
        (sqlite3.OperationalError("database or disk is full"), "fatal"),
        (errors.CheckFailedError("x"), "check"),
        (EscalationError("x"), "check"),
        (KeyboardInterrupt(), "killed"),
        (make_http_error(404), "unknown"),
        (KeyError("x"), "unknown"),
    ],
)
def test_classify_error_returns_expected_class(error, expected_class):
    assert classify_error(error).kind == expected_class
