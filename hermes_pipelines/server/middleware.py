"""Authenticate every request and enforce the rate and body limits, for all protocols."""

import asyncio
from collections.abc import Collection

from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hermes_pipelines.errors import HermesError, ServiceDown
from hermes_pipelines.server.limits import (
    BODY_TIMEOUT_SECS,
    MAX_BODY_BYTES,
    TokenBucket,
    check_json_depth,
)
from hermes_pipelines.server.responses import (
    ErrorResponse,
    HttpStatusError,
    build_error_response,
    build_json_response,
)
from hermes_pipelines.server.tokens import TokenAuthenticator, TokenRole


class AuthMiddleware:
    """ASGI middleware that stores the caller's `TokenRole` in `scope["auth"]`."""

    def __init__(
        self,
        app: ASGIApp,
        tokens: TokenAuthenticator,
        rate_limit: int,
        public_paths: Collection[str],
    ) -> None:
        self._app = app
        self._tokens = tokens
        self._public_paths = public_paths
        self._rate_limiters = {
            role: TokenBucket("requests per token", rate_limit, rate_limit) for role in TokenRole
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self  # makes the router raise its 404 and 405, to be formatted below
        try:
            if scope["path"] not in self._public_paths:
                role = scope["auth"] = self._tokens.authenticate_header(
                    _pop_authorization_header(scope)
                )
                self._rate_limiters[role].consume_token()
                if scope["method"] == "POST":
                    receive = _wrap_receive(await _read_body(Request(scope, receive)), receive)
            await self._app(scope, receive, send)
        except HermesError as error:
            await build_error_response(error)(scope, receive, send)
        # for example, WRONGTYPE on a key that another program wrote
        except RedisError as error:
            service_error = ServiceDown(f"Redis rejected the command: {error}")
            await build_error_response(service_error)(scope, receive, send)
        except HTTPException as error:
            problem = ErrorResponse(False, f"{error.detail}. /openapi.json lists the routes.")
            await build_json_response(problem, error.status_code, error.headers)(
                scope, receive, send
            )
        except ClientDisconnect:
            pass  # there is no connection to respond on


def _pop_authorization_header(scope: Scope) -> bytes:
    """Remove and return the Authorization header, so that no downstream library logs it."""
    for index, (name, _) in enumerate(scope["headers"]):
        if name == b"authorization":
            return bytes(scope["headers"].pop(index)[1])
    return b""


async def _read_body(request: Request) -> bytes:
    _check_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECS):
            async for chunk in request.stream():
                body += chunk
                _check_body_size(len(body))
    except TimeoutError:
        raise HttpStatusError(
            408, f"The request body was not received within {BODY_TIMEOUT_SECS} s."
        ) from None
    check_json_depth(body_bytes := bytes(body))
    return body_bytes


def _check_body_size(size_bytes: int) -> None:
    if size_bytes > MAX_BODY_BYTES:
        raise HttpStatusError(
            413, f"The request body exceeds the limit of {MAX_BODY_BYTES:,} bytes."
        )


def _wrap_receive(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that yields the buffered `body` before any further message."""
    pending_messages: list[Message] = [{"type": "http.request", "body": body}]

    async def replay_body() -> Message:
        return pending_messages.pop() if pending_messages else await receive()

    return replay_body
