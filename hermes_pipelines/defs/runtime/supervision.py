"""Supervise a Dagster step, redact its events, and map its errors to retries or failures."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.namespace import get_job_name, is_lake_follower
from hermes_pipelines.defs.resources import (
    DocumentStoreResource,
    GraphResource,
    LakeResource,
    RedisResource,
    load_resource_settings,
)
from hermes_pipelines.defs.runtime.observations import observe_unpublished_asset
from hermes_pipelines.errors import ServiceDown
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.locks import ConcurrencyGroup
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.operations.state.run_results import NO_CHANGE_STATUSES
from hermes_pipelines.operations.supervision import StepFailedError, supervise_step
from hermes_pipelines.settings import Settings

RETRY_POLICY = dg.RetryPolicy(max_retries=3, delay=4, backoff=dg.Backoff.EXPONENTIAL)
"""For daemon runs: delays of 4, 12 and 28 seconds."""
INTERACTIVE_RETRY_POLICY = dg.RetryPolicy(max_retries=2, delay=0.4, backoff=dg.Backoff.EXPONENTIAL)
_INTERACTIVE_RETRY_TIMEOUT_SECS = 10
"""An interactive run does not retry if the attempt plus the requested delay exceeds this."""
_MAX_RETRY_AFTER_SECS = 300
"""If a rate limit requests a longer delay, the work is left to the next run."""
FORCE_CONFIG_SCHEMA = {
    "force": dg.Field(bool, default_value=False, description="Compute again, whatever is cached.")
}

Redactor = Callable[[str], str]
StepContext = dg.AssetExecutionContext | dg.OpExecutionContext
AssetFunction = Callable[[dg.AssetExecutionContext, StepAttempt], Iterator[Any]]


class _StepInterruptedError(dg.DagsterExecutionInterruptedError, dg.DagsterError):
    """An interrupt that RetryPolicy does not retry. Retrying a plain one would undo Ctrl-C."""


def _observe_selected_assets(
    context: dg.AssetExecutionContext, attempt: StepAttempt
) -> Iterator[Any]:
    assert attempt.result
    for key in context.selected_asset_keys:
        yield from observe_unpublished_asset(context, key, attempt.result)


def supervise_asset(
    *,
    concurrency_group: ConcurrencyGroup | None = "main",
    needs_redis: bool = True,
    on_pause: AssetFunction = _observe_selected_assets,
) -> Callable[[AssetFunction], Callable[..., Iterator[Any]]]:
    """Supervise a single-step job. Apply it below an asset decorator with `RETRY_POLICY`.

    The decorated function takes `(context, attempt)`, records its result on `attempt` and yields
    Dagster results. While the job is paused, `on_pause` is called instead. The asset must be
    skippable.
    """

    def decorate_function(asset_function: AssetFunction) -> Callable[..., Iterator[Any]]:
        # The parameters declare the resources that `supervise_op` reads from the context.
        def run_step(
            context: dg.AssetExecutionContext,
            hermes_lake: LakeResource,
            hermes_redis: RedisResource,
            hermes_graph: GraphResource,
            hermes_documents: DocumentStoreResource,
        ) -> Iterator[Any]:
            results: list[Any] = []
            job_name = get_job_name(context.assets_def)
            try:
                with supervise_op(context, job_name, concurrency_group, needs_redis) as attempt:
                    compute = on_pause if attempt.is_paused else asset_function
                    for result in compute(context, attempt):
                        results.append(_redact_result(result, attempt.redact))
                    if not attempt.result:
                        attempt.finish_run("done", "")
            except dg.Failure:
                yield from (result for result in results if isinstance(result, dg.AssetCheckResult))
                raise
            yield from results

        run_step.__name__, run_step.__doc__ = asset_function.__name__, asset_function.__doc__
        return run_step

    return decorate_function


@contextmanager
def supervise_op(
    context: StepContext,
    job_name: str,
    concurrency_group: ConcurrencyGroup | None = "main",
    needs_redis: bool = True,
) -> Iterator[StepAttempt]:
    """Supervise one op of a multi-step job. Yield the op's outputs after the block, not in it."""
    settings, settings_error = load_resource_settings(context.resources)
    is_unattended = tags.UNATTENDED in context.run.tags
    policy = RETRY_POLICY if is_unattended else INTERACTIVE_RETRY_POLICY
    # Stays 0 if Redis is down before the step starts: that probe is cheap to repeat.
    started_at = 0.0

    def should_retry(wait_secs: float) -> bool:
        elapsed_secs = time.monotonic() - started_at if started_at else 0
        is_within_timeout = (
            wait_secs <= _MAX_RETRY_AFTER_SECS
            if is_unattended
            else elapsed_secs + wait_secs < _INTERACTIVE_RETRY_TIMEOUT_SECS
        )
        return is_within_timeout and context.retry_number < policy.max_retries

    try:
        with (
            supervise_step(
                settings,
                job_name,
                context.run.run_id,
                settings_error=settings_error,
                concurrency_group=concurrency_group,
                needs_redis=needs_redis,
                upstream_jobs=_get_upstream_jobs(context),
                can_retry=should_retry,
                log=context.log.info,
            ) as attempt,
            _redact_log_records(context.log, attempt.redact),
        ):
            started_at = time.monotonic()
            attempt.is_forced = (_get_op_context(context).op_config or {}).get("force", False)
            yield attempt
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
        raise _StepInterruptedError from None
    except StepFailedError as failure:
        delay_secs = policy.calculate_delay(context.retry_number + 1)
        error = _build_dagster_error(failure, delay_secs, is_unattended, settings)
        try:
            raise error
        finally:  # Dagster stores even a suppressed context, whose text may contain a secret
            error.__context__ = None
    # Dagster stores each log line as an event, which costs more than a no-op job does.
    if (run_result := attempt.result) and run_result.status not in NO_CHANGE_STATUSES:
        context.log.info(f"{run_result.status}: {run_result.detail}")


def _get_op_context(context: StepContext) -> dg.OpExecutionContext:
    return (
        context.op_execution_context if isinstance(context, dg.AssetExecutionContext) else context
    )


def _get_upstream_jobs(context: StepContext) -> list[str] | None:
    """Return the step's upstream asset names, or None if it does not catch up with the lake."""
    op_context = _get_op_context(context)
    if not op_context.has_assets_def or tags.HOT_QUERY in context.run.tags:
        return None
    assets = op_context.assets_def
    return [key.path[-1] for key in assets.dependency_keys] if is_lake_follower(assets) else None


def _build_dagster_error(
    failure: StepFailedError, delay_secs: float, is_unattended: bool, settings: Settings
) -> Exception:
    classified_error = failure.classified_error
    if failure.should_retry and is_unattended and classified_error.wait_secs <= delay_secs:
        return ServiceDown(str(failure))  # retried by the op's RetryPolicy
    if failure.should_retry:
        request = dg.RetryRequested(
            RETRY_POLICY.max_retries, max(delay_secs, classified_error.wait_secs)
        )
        request.__cause__ = ServiceDown(str(failure))
        return request
    metadata: dict[str, str] = {"error class": classified_error.kind}
    if classified_error.kind == "unknown":
        traceback_text = "".join(traceback.format_exception(failure.__context__))
        metadata["traceback"] = redact_secrets(traceback_text, settings)
    return dg.Failure(str(failure), metadata, allow_retries=False)


@contextmanager
def _redact_log_records(logger: logging.Logger, redactor: Redactor) -> Iterator[None]:
    """Redact secrets from everything that `logger` emits, and so from Dagster's events."""

    def redact_record(record: logging.LogRecord) -> bool:
        record.msg, record.args = redactor(record.getMessage()), ()
        return True

    logger.addFilter(redact_record)
    try:
        yield
    finally:
        logger.removeFilter(redact_record)


def _redact_result(result: Any, redactor: Redactor) -> Any:
    if isinstance(result, dg.MaterializeResult) and result.metadata:
        return result._replace(metadata=_redact_value(dict(result.metadata), redactor))
    if isinstance(result, dg.AssetObservation):
        return result.with_metadata(_redact_value(dict(result.metadata), redactor))
    return result


def _redact_value(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, str):
        return redactor(value)
    if isinstance(value, dg.TextMetadataValue):
        return redactor(value.value or "")
    if isinstance(value, dg.JsonMetadataValue):
        return _redact_value(value.value, redactor)
    if isinstance(value, list):
        return [_redact_value(item, redactor) for item in value]
    if isinstance(value, dict):
        return {key: _redact_value(item, redactor) for key, item in value.items()}
    return value
