"""The run side: submit each step to a Celery worker, and resubmit it if the worker is lost."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg
from billiard.exceptions import WorkerLostError
from celery import Celery
from celery.exceptions import TaskRevokedError
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, _submit_task
from redis import Redis

from hermes_pipelines.defs.runtime.workers import broker
from hermes_pipelines.errors import ServiceDown
from hermes_pipelines.operations.locks import WORKER_QUEUE_TIMEOUT_SECS
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis

_MAX_SUBMISSIONS = 3


class WorkerExecutor(CeleryExecutor):
    def __init__(self, settings: Settings, retry_mode: Any) -> None:
        super().__init__(retry_mode, **broker.build_executor_options(settings))
        self._settings = settings

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with connect_redis(self._settings) as redis:
            submit_step = partial(_MonitoredStepResult, redis)
            yield from core_celery_execution_loop(plan_context, execution_plan, submit_step)


class _MonitoredStepResult:
    """Wraps Celery's AsyncResult, which would wait indefinitely for a lost worker."""

    def __init__(
        self, redis: Redis, app: Celery, context: Any, step: Any, *submit_args: Any
    ) -> None:
        self._redis, self._log, self._step_key = redis, context.log, step.key
        self._send_task = partial(_submit_task, app, context, step, *submit_args)
        self._submission_count = 0
        self._error: Exception | None = None
        self._submit_step()

    def ready(self) -> bool:
        if not self._error and self._is_worker_lost():
            self._mark_revoked()
            if self._submission_count < _MAX_SUBMISSIONS:
                self._log.warning(
                    f"The Celery worker for step {self._step_key} was lost. Resubmitting the step."
                )
                self._submit_step()
            else:
                cause = (
                    f"Step {self._step_key} failed: its Celery worker was lost in "
                    f"{_MAX_SUBMISSIONS} attempts. Check for out-of-memory kills."
                )
                self._error = ServiceDown(cause)
        if (
            not self._error
            and self._heartbeat == broker.QUEUED
            and self._get_heartbeat_age_secs() > WORKER_QUEUE_TIMEOUT_SECS
        ):
            self._mark_revoked()
            self._error = ServiceDown(
                f"No worker took {self._step_key} in {WORKER_QUEUE_TIMEOUT_SECS // 60} minutes. "
                "Start one for its queue with `hermes-pipelines worker`."
            )
        return bool(self._error) or self._is_finished

    def get(self) -> Any:
        if self._error:
            raise self._error
        try:
            return self._result.get()
        finally:
            self._result.forget()
            self._redis.delete(broker.get_heartbeat_key(self._result.id))

    def revoke(self) -> None:
        self._mark_revoked()
        self._error = TaskRevokedError()

    def _submit_step(self) -> None:
        self._result, self._is_finished = self._send_task(), False
        key = broker.get_heartbeat_key(self._result.id)
        self._redis.set(key, broker.QUEUED, ex=broker.KEY_TTL_SECS, nx=True)
        self._heartbeat: object = broker.QUEUED
        self._heartbeat_changed_at = time.monotonic()
        self._submission_count += 1

    def _is_worker_lost(self) -> bool:
        self._is_finished = self._result.ready()
        if self._is_finished:
            return isinstance(self._result.result, WorkerLostError)
        # A missing key also counts as a stale heartbeat: Redis lost its data, including the
        # message.
        heartbeat = self._redis.getex(
            broker.get_heartbeat_key(self._result.id), ex=broker.KEY_TTL_SECS
        )
        if heartbeat != self._heartbeat:
            self._heartbeat, self._heartbeat_changed_at = heartbeat, time.monotonic()
        return (
            heartbeat != broker.QUEUED
            and self._get_heartbeat_age_secs() > broker.HEARTBEAT_TIMEOUT_SECS
        )

    def _get_heartbeat_age_secs(self) -> float:
        return time.monotonic() - self._heartbeat_changed_at

    def _mark_revoked(self) -> None:
        self._redis.set(broker.get_revoked_key(self._result.id), 1, ex=broker.KEY_TTL_SECS)
