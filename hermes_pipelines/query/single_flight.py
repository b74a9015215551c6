"""Request coalescing: concurrent calls with the same key share one execution."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass
class _InFlightCall(Generic[T]):
    task: asyncio.Task[T]
    waiter_count: int = 0


class SingleFlight(Generic[T]):
    def __init__(self) -> None:
        self._calls_by_key: dict[Hashable, _InFlightCall[T]] = {}
        self._unfinished_tasks: set[asyncio.Task[T]] = set()

    async def run_or_join(
        self, key: Hashable, create_coroutine: Callable[[], Coroutine[Any, Any, T]]
    ) -> tuple[T, bool]:
        """Return the result, and whether this caller joined a call that was already in flight.

        The call is cancelled when its last waiter is.
        """
        call = self._calls_by_key.get(key)
        joined = call is not None and not call.task.done()
        if not call or not joined:
            call = self._calls_by_key[key] = _InFlightCall(asyncio.create_task(create_coroutine()))
            self._unfinished_tasks.add(call.task)
            call.task.add_done_callback(self._unfinished_tasks.discard)
        call.waiter_count += 1
        try:
            return await asyncio.shield(call.task), joined
        finally:
            call.waiter_count -= 1
            if not call.waiter_count:
                call.task.cancel()
                if self._calls_by_key.get(key) is call:
                    del self._calls_by_key[key]

    async def wait_for_cleanup(self) -> None:
        """Wait for cancelled calls to finish their cleanup."""
        await asyncio.gather(*self._unfinished_tasks, return_exceptions=True)
