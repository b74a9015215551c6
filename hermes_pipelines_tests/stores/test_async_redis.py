import asyncio

import pytest
from msgspec.structs import replace

from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores.async_redis import connect_redis_async


@pytest.mark.parametrize("embedded", [True, False])
def test_async_client_honors_cancellation_at_any_loop_iteration(settings, redis_url, embedded):
    async def get_in_loop(redis):
        while True:
            await redis.get("one")

    async def find_lost_cancellations():
        lost_iterations = []
        async with connect_redis_async(client_settings) as redis:
            await redis.mset({"one": 1, "two": 2})
            for iteration_count in range(1, 25):
                task = asyncio.create_task(get_in_loop(redis))
                for _ in range(iteration_count):
                    await asyncio.sleep(0)
                task.cancel()
                while (await asyncio.wait([task], timeout=1))[1]:
                    lost_iterations.append(iteration_count)
                    task.cancel()
                # not the cancelled command's unread reply
                assert await redis.get("two") == b"2"
        return lost_iterations

    client_settings = settings if embedded else replace(settings, redis_url=SecretValue(redis_url))
    assert asyncio.run(find_lost_cancellations()) == []
