"""Read published values with their ETags, coalescing concurrent reads of one key."""

import asyncio
from typing import NamedTuple

import msgspec
from xxhash import xxh3_128_hexdigest

from hermes_pipelines.client import AsyncClient
from hermes_pipelines.stores.published import decode_payload


class TaggedValue(NamedTuple):
    value: bytes
    etag: str


class CoalescingReader:
    """A request joins only a read that has not started, so it never gets a stale value."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._pending_reads: dict[tuple[str, bool], asyncio.Task[TaggedValue]] = {}
        self._active_count = 0

    async def read_value(self, name: str, envelope: bool) -> TaggedValue:
        # a lone request skips the overhead of an asyncio task
        read_function = self._read_coalesced if self._active_count else self._fetch_value
        self._active_count += 1
        try:
            return await read_function(name, envelope)
        finally:
            self._active_count -= 1

    async def _read_coalesced(self, name: str, envelope: bool) -> TaggedValue:
        async def start_read() -> TaggedValue:
            del self._pending_reads[name, envelope]
            return await self._fetch_value(name, envelope)

        if not (read_task := self._pending_reads.get((name, envelope))):
            read_task = self._pending_reads[name, envelope] = asyncio.create_task(start_read())
        return await read_task

    async def _fetch_value(self, name: str, envelope: bool) -> TaggedValue:
        value, meta = await self._client.raw(name)
        if envelope and value.startswith(b"["):
            value = _wrap_in_envelope(value, meta)
        # Hash the value itself, so that the ETag is correct whichever program wrote the key.
        return TaggedValue(value, f'"{xxh3_128_hexdigest(value)}"')


def _wrap_in_envelope(rows: bytes, meta: bytes | None) -> bytes:
    decode_payload(b"[]", meta)  # raises if the envelope is missing
    return msgspec.json.encode(msgspec.json.decode(meta or b"") | {"rows": msgspec.Raw(rows)})
