"""Deliver results to an outbox list or to Celery's result backend."""

from datetime import UTC, datetime

import msgspec
from redis.asyncio import Redis

from hermes_pipelines.query.contract import QueryResult

_REPLY_TTL_SECS = 600
_MAX_UNREAD_REPLIES = 10_000


async def push_to_outbox(redis: Redis, outbox: str, result: QueryResult) -> None:
    """Append `result` to `outbox`. Raises, and changes nothing, if that key is not a list."""
    script = """
        redis.call('RPUSH', KEYS[1], ARGV[1])
        redis.call('LTRIM', KEYS[1], -ARGV[2], -1)
        redis.call('EXPIRE', KEYS[1], ARGV[3])
    """
    reply = msgspec.json.encode(result)
    await redis.execute_command(
        "EVAL", script, 1, outbox, reply, _MAX_UNREAD_REPLIES, _REPLY_TTL_SECS
    )


async def write_to_result_backend(redis: Redis, message_id: str, result: QueryResult) -> None:
    key = f"celery-task-meta-{message_id}"
    task_meta = {"task_id": message_id, "status": "SUCCESS", "date_done": datetime.now(UTC)}
    reply = msgspec.json.encode(task_meta | {"result": result, "traceback": None, "children": []})
    if await redis.set(key, reply, ex=_REPLY_TTL_SECS, nx=True):  # never overwrite another result
        await redis.publish(key, reply)
