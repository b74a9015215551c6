"""The worker side: execute steps and send their heartbeats."""

import os
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from celery import Task, signals
from celery.exceptions import Ignore
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task
from redis import Redis, RedisError

from hermes_pipelines.defs.runtime.workers import broker
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


def run_worker(
    settings: Settings, queues: Sequence[str], max_processes: int, min_processes: int
) -> None:
    """Run a Celery worker until SIGTERM, then finish the steps in progress."""
    executor = CeleryExecutor.for_cli(**broker.build_executor_options(settings))
    app, redis = make_app(executor.app_args()), connect_redis(settings)
    with translate_redis_errors(settings):
        redis.ping()

    class HeartbeatTask(Task):  # type: ignore[misc]
        def before_start(self, task_id: str, *_: Any) -> None:
            if not _send_heartbeat(redis, task_id):
                raise Ignore
            threading.Thread(target=_run_heartbeat_loop, args=(redis, task_id), daemon=True).start()

    # Send the first heartbeat before Celery acknowledges the message, so that no loss goes
    # undetected.
    signals.task_received.connect(
        lambda request, **_: _send_heartbeat(redis, request.id), weak=False
    )
    create_task(app, base=HeartbeatTask)
    app.worker_main(
        [
            "--quiet",
            "worker",
            f"--queues={','.join(queues)}",
            f"--autoscale={max_processes},{min_processes}"
            if min_processes < max_processes
            else f"--concurrency={max_processes}",
            f"--hostname={os.getpid()}@%h",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )


def _send_heartbeat(redis: Redis, task_id: str) -> bool:
    """Update the step's heartbeat. Return False if the step has been revoked."""
    with suppress(RedisError):
        redis.set(
            broker.get_heartbeat_key(task_id), uuid4().hex, ex=10 * broker.HEARTBEAT_TIMEOUT_SECS
        )
        return not redis.exists(broker.get_revoked_key(task_id))
    return True


def _run_heartbeat_loop(redis: Redis, task_id: str) -> None:
    """Send heartbeats until the process exits, which it does after its single step."""
    while not threading.Event().wait(broker.HEARTBEAT_INTERVAL_SECS):
        if not _send_heartbeat(redis, task_id):
            os.kill(os.getpid(), signal.SIGINT)  # Dagster's cancellation signal
            return
