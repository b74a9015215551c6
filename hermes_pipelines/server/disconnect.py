"""Cancel a request's coroutine when its client disconnects."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

T = TypeVar("T")


async def cancel_on_disconnect(request: Request, coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine`, or cancel it and raise ClientDisconnect if the client disconnects.

    Call this after reading the body, when the only remaining ASGI message is the disconnect.
    """
    task, disconnect = asyncio.create_task(coroutine), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, disconnect], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        disconnect.cancel()
