"""Validate a trigger with the inbox's parser, so that the sender gets the error."""

import asyncio
import math
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from time import monotonic

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations.monitoring.agent_state import read_trigger_jobs
from hermes_pipelines.operations.triggers import JobTrigger, parse_trigger
from hermes_pipelines.query.hot.statistics import is_registered_query
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

_JOB_NAMES_TTL_SECS = 30


class TriggerValidator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._job_names: list[str] = []
        self._refreshed_at = -math.inf
        self._lock = asyncio.Lock()

    async def validate_trigger(self, message: bytes) -> JobTrigger:
        # Common triggers are validated without loading the definitions.
        with suppress(InvalidDataError):
            return parse_trigger(message, discover_aggregates(), lambda _: False)
        try:
            async with self._lock:
                return await asyncio.to_thread(self._validate_against_definitions, message)
        except InvalidDataError as error:
            raise InvalidDataError(f"The trigger is invalid. {error}") from None

    def _validate_against_definitions(self, message: bytes) -> JobTrigger:
        with translate_redis_errors(self._settings), connect_redis(self._settings) as redis:
            parse_message = partial(
                parse_trigger, message, is_hot_query=partial(is_registered_query, redis)
            )
            with suppress(InvalidDataError):  # the daemon may run a host project's definitions
                return parse_message(job_names=read_trigger_jobs(redis))
            if monotonic() - self._refreshed_at > _JOB_NAMES_TTL_SECS:
                with suppress(InvalidDataError):
                    return parse_message(job_names=self._job_names)
                self._refresh_job_names()  # a user may have added the job since the last refresh
            return parse_message(job_names=self._job_names)

    def _refresh_job_names(self) -> None:
        # Importing Dagster in this process would stall every request for seconds, and keep it in
        # memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            self._job_names = pool.submit(_load_job_names).result()
        self._refreshed_at = monotonic()


def _load_job_names() -> list[str]:
    from hermes_pipelines.defs.build import build_definitions
    from hermes_pipelines.defs.sensors import get_trigger_jobs

    return list(get_trigger_jobs(build_definitions().get_repository_def()))
