"""The executor. HERMES_EXECUTOR is read at run start, so it does not affect the definitions."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from hermes_pipelines.defs.resources import load_definition_settings
from hermes_pipelines.defs.runtime.dead_runs import acquire_run_lock
from hermes_pipelines.settings import Settings


@dg.executor(name="hermes", config_schema=dg.in_process_executor.config_schema.as_field())
def hermes_executor(context: dg.InitExecutorContext) -> dg.Executor:
    """Execute steps in the run's process, or on Celery workers if HERMES_EXECUTOR is `celery`."""
    # The run lock must be in the data directory that the sensors' resources point to.
    settings = load_definition_settings(
        context.job.get_definition().resource_defs, context.instance
    )
    assert dg.in_process_executor.executor_creation_fn
    executor = dg.in_process_executor.executor_creation_fn(context)
    if settings.executor == "celery":
        from hermes_pipelines.defs.runtime.workers.dispatch import WorkerExecutor

        executor = WorkerExecutor(settings, executor.retries)
    return _RunLockingExecutor(executor, settings)


class _RunLockingExecutor(dg.Executor):
    """Wraps an executor to hold the run lock, by which `cycle_sensor` detects dead runs."""

    def __init__(self, delegate: dg.Executor, settings: Settings) -> None:
        self._delegate, self._settings = delegate, settings

    def __getattr__(self, name: str) -> Any:
        return getattr(self._delegate, name)  # Celery's execution loop reads `app_args`

    @property
    def retries(self) -> Any:
        return self._delegate.retries

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        lock_tags = acquire_run_lock(self._settings, plan_context.run_id)
        plan_context.instance.add_run_tags(plan_context.run_id, lock_tags)
        yield from self._delegate.execute(plan_context, execution_plan)
