"""Test the header timeout on a real socket, with a shortened timeout."""

import asyncio
from contextlib import suppress

import pytest
from starlette.responses import PlainTextResponse

from hermes_pipelines.server import process

TIMEOUT_SECS = 0.3
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def respond_after_timeout(scope, receive, send):
    await asyncio.sleep(2 * TIMEOUT_SECS)
    await PlainTextResponse("done")(scope, receive, send)


async def read_until_closed(request, repeated_data):
    """Send `request`, then `repeated_data` periodically. Return all that the server sent."""
    stop_event = asyncio.Event()
    server = process._UvicornServer(respond_after_timeout, stop_event, stop_event.wait)
    with process._bind_socket("127.0.0.1", 0) as listener:
        serve_task = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(request)
        received = b""
        try:
            with suppress(ConnectionError):
                async with asyncio.timeout(20):
                    while not reader.at_eof():
                        with suppress(TimeoutError):
                            received += await asyncio.wait_for(reader.read(4096), TIMEOUT_SECS / 4)
                        writer.write(repeated_data)
        finally:
            writer.close()
            stop_event.set()
            await serve_task
    return received


@pytest.mark.parametrize(
    ("request_data", "repeated_data", "expected_response_count"),
    [
        pytest.param(b"", b"", 0, id="silent"),
        pytest.param(b"GET / HT", b"", 0, id="partial request line"),
        pytest.param(REQUEST[:-2], b"A: b\r\n", 0, id="endless headers"),
        pytest.param(REQUEST + REQUEST[:-2], b"A: b\r\n", 1, id="endless second request"),
        pytest.param(REQUEST, b"\r\n", 1, id="blank lines after a request"),
        pytest.param(REQUEST[:-2] + b"Content-Length: 9999\r\n\r\n", b"a", 1, id="unread body"),
    ],
)
def test_server_closes_connection_without_complete_request(
    monkeypatch, request_data, repeated_data, expected_response_count
):
    monkeypatch.setattr(process, "HEADER_TIMEOUT_SECS", TIMEOUT_SECS)
    received = asyncio.run(read_until_closed(request_data, repeated_data))
    assert received.count(b"done") == expected_response_count
