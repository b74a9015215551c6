"""Stream all rows of a lake tool as a CSV response."""

import asyncio
from collections.abc import AsyncIterator, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from hermes_pipelines.query.contract import QueryError
from hermes_pipelines.settings import Settings

MAX_CONCURRENT_EXPORTS = 2
"""Each export runs in the server's process, with the memory limit of one query."""
EXPORT_TIMEOUT_SECS = 600


class CsvExporter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(MAX_CONCURRENT_EXPORTS)

    async def start_export(self, tool: str, params: dict[str, Any]) -> StreamingResponse:
        """Run the query, so that its errors get their own status, and return the response."""
        from hermes_pipelines.analytics.tools.framework.export import stream_csv

        if self._slots.locked():
            raise QueryError(
                "busy", f"{MAX_CONCURRENT_EXPORTS} CSV exports are running. Try again shortly."
            )
        await self._slots.acquire()
        response = _CsvResponse(tool, stream_csv(self._settings, tool, params), self._slots)
        try:
            await response.read_first_chunk()
        except BaseException:
            response.release_resources()
            raise
        return response


class _CsvResponse(StreamingResponse):
    """An error after the first chunk aborts the connection, so that the download fails."""

    def __init__(
        self, tool: str, chunks: Generator[str, None, None], slots: asyncio.Semaphore
    ) -> None:
        headers = {"Content-Disposition": f'attachment; filename="{tool}.csv"'}
        super().__init__(self._iter_chunks(), headers=headers, media_type="text/csv")
        self._chunks, self._slots = chunks, slots
        self._first_chunk: str | None = None
        self._thread = ThreadPoolExecutor(1)  # so that `close` waits for a pending read

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with asyncio.timeout(EXPORT_TIMEOUT_SECS):
                await super().__call__(scope, receive, send)
        finally:
            self.release_resources()

    async def read_first_chunk(self) -> None:
        self._first_chunk = await self._read_chunk()

    def release_resources(self) -> None:
        closed = asyncio.wrap_future(self._thread.submit(self._chunks.close))
        closed.add_done_callback(lambda _: self._slots.release())
        self._thread.shutdown(wait=False)

    async def _read_chunk(self) -> str | None:
        return await asyncio.wrap_future(self._thread.submit(lambda: next(self._chunks, None)))

    async def _iter_chunks(self) -> AsyncIterator[str]:
        chunk = self._first_chunk
        while chunk is not None:
            yield chunk
            chunk = await self._read_chunk()
