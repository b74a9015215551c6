import asyncio

import pytest

from hermes_pipelines.client import AsyncClient
from hermes_pipelines.server.coalescing import CoalescingReader


@pytest.mark.anyio
async def test_reader_coalesces_only_reads_that_have_not_started(settings, redis):
    fetched, release, read_count = asyncio.Semaphore(0), asyncio.Event(), 0

    class BlockingClient(AsyncClient):
        async def raw(self, name):
            nonlocal read_count
            read_count += 1
            raw_value = await super().raw(name)
            fetched.release()
            await release.wait()
            return raw_value

    async with BlockingClient(settings) as client:
        reader, batches = CoalescingReader(client), []
        # Each batch arrives while the earlier reads have fetched their value but not yet returned.
        for value, batch_size in [("first", 1), ("second", 5), ("third", 3)]:
            redis.set("pre_agg:result:a", value)
            batches.append(
                asyncio.gather(*(reader.read_value("a", False) for _ in range(batch_size)))
            )
            await asyncio.wait_for(fetched.acquire(), 10)
        release.set()
        actual = [[tagged.value for tagged in await batch] for batch in batches]

    assert actual == [[b"first"], [b"second"] * 5, [b"third"] * 3]
    assert read_count == 3
