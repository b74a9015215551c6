"""The Redis trigger queue. Each trigger stays in Redis under a unique ID until acknowledged."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast
from uuid import uuid4

import msgspec
from redis import Redis

from hermes_pipelines.errors import InvalidDataError

MAX_MESSAGE_BYTES = 4096
MAX_PROCESSING_TRIGGERS = 2000
MAX_DEAD_LETTERS = 1000
CYCLE = "cycle"

# Like LMOVE, but prefixes each message with an ID, so that identical messages are distinct
# triggers.
_CLAIM_TRIGGERS_SCRIPT = """
local capacity = tonumber(ARGV[2]) - redis.call('LLEN', KEYS[2])
for index = 1, capacity do
    local message = redis.call('LPOP', KEYS[1])
    if not message then break end
    local truncated = string.sub(message, 1, tonumber(ARGV[3]))
    redis.call('RPUSH', KEYS[2], ARGV[1] .. '-' .. index .. ' ' .. truncated)
end
return redis.call('LRANGE', KEYS[2], 0, -1)
"""


@dataclass(frozen=True)
class JobTrigger:
    job: str
    hot_query: str | None = None


@dataclass(frozen=True)
class TriggerEntry:
    id: str
    message: bytes


class DeadLetter(msgspec.Struct, frozen=True):
    message: str
    reason: str
    at: datetime


class _TriggerMessage(msgspec.Struct):
    """A JSON trigger. Other fields do not affect what runs."""

    job: str | None = None
    hot_query: str | None = None


def parse_trigger(
    message: bytes, job_names: Collection[str], is_hot_query: Callable[[str], bool]
) -> JobTrigger:
    """Parse a job or hot query name, `{"job": ...}`, `{"hot_query": ...}`, or `{}` (a cycle)."""
    if len(message) > MAX_MESSAGE_BYTES:
        raise InvalidDataError(f"The trigger is longer than {MAX_MESSAGE_BYTES} bytes.")
    try:
        text = message.decode("utf-8-sig").strip()
        content = msgspec.json.decode(text) if text.startswith(("{", "[", '"')) else text
        if content == {}:
            return JobTrigger(CYCLE)
        if isinstance(content, str):
            is_job = _match_job_name(content, job_names) or not is_hot_query(content)
            content = {"job" if is_job else "hot_query": content}
        parsed = msgspec.convert(content, _TriggerMessage)
    except (UnicodeError, msgspec.MsgspecError, RecursionError) as error:
        raise InvalidDataError(f"The trigger cannot be parsed: {error}.") from None
    if parsed.hot_query is not None and parsed.job in (None, "hot_queries"):
        if not is_hot_query(parsed.hot_query):
            raise InvalidDataError(f"There is no hot query called {parsed.hot_query!r}.")
        return JobTrigger("hot_queries", parsed.hot_query)
    if parsed.job is None or parsed.hot_query is not None:
        raise InvalidDataError(
            'The trigger must name either a "job" or a "hot_query", or be {} for a full cycle.'
        )
    if job_name := _match_job_name(parsed.job, job_names):
        return JobTrigger(job_name)
    choices = ", ".join([CYCLE, *sorted(job_names)])
    raise InvalidDataError(
        f"There is no job or hot query called {parsed.job!r}. The jobs are: {choices}."
    )


def parse_trigger_origin(message: bytes) -> tuple[str, str]:
    """Return the sender and the reason that a valid trigger gives, each empty if it has none."""
    text = message.decode("utf-8-sig").strip()
    fields = msgspec.json.decode(text) if text.startswith("{") else {}
    return str(fields.get("sender") or fields.get("from") or ""), str(fields.get("reason") or "")


def _match_job_name(name: str, job_names: Collection[str]) -> str | None:
    return next(
        (
            job_name
            for job_name in (CYCLE, *job_names)
            if job_name.casefold() == name.strip().casefold()
        ),
        None,
    )


class TriggerQueue:
    def __init__(self, redis: Redis, key: str) -> None:
        self._redis = redis
        self._key = key
        self._processing_key = f"{key}:processing"
        self._dead_letter_key = f"{key}:dead"

    def claim_triggers(self) -> list[TriggerEntry]:
        """Move new triggers to the processing list and return all its entries, oldest first."""
        arguments = (uuid4().hex[:16], MAX_PROCESSING_TRIGGERS, MAX_MESSAGE_BYTES + 1)
        raw_entries = self._redis.eval(
            _CLAIM_TRIGGERS_SCRIPT, 2, self._key, self._processing_key, *arguments
        )
        parts = (line.partition(b" ") for line in cast(list[bytes], raw_entries))
        return [TriggerEntry(entry_id.decode(), message) for entry_id, _, message in parts]

    def count_pending_triggers(self) -> int:
        return self._redis.llen(self._key) + self._redis.llen(self._processing_key)

    def count_dead_letters(self) -> int:
        return self._redis.llen(self._dead_letter_key)

    def get_newest_dead_letter(self) -> DeadLetter | None:
        dead_letter = cast(bytes | None, self._redis.lindex(self._dead_letter_key, -1))
        try:
            return msgspec.json.decode(dead_letter or b"", type=DeadLetter)
        except (UnicodeError, msgspec.DecodeError):
            return None

    def acknowledge_trigger(
        self, entry: TriggerEntry, dead_letter_reason: str | None = None
    ) -> None:
        with self._redis.pipeline() as pipeline:
            pipeline.lrem(
                self._processing_key, 1, cast(str, entry.id.encode() + b" " + entry.message)
            )
            if dead_letter_reason:
                text = entry.message.decode(errors="replace")
                dead_letter = DeadLetter(text, dead_letter_reason, datetime.now(UTC))
                pipeline.rpush(self._dead_letter_key, msgspec.json.encode(dead_letter))
                pipeline.ltrim(self._dead_letter_key, -MAX_DEAD_LETTERS, -1)
            pipeline.execute()
