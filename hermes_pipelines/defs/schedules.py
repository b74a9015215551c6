"""The schedule that starts a cycle every AGG_AGENT_INTERVAL_SECS, and run history pruning."""

import time
from datetime import datetime, timedelta

import dagster as dg

from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.defs.resources import RESOURCE_KEYS, load_resource_settings
from hermes_pipelines.operations import locks
from hermes_pipelines.operations.monitoring import sensor_ticks
from hermes_pipelines.settings import Settings

SCHEDULE_NAME = "cycle_schedule"
_RUN_RETENTION = timedelta(days=14)
_PRUNE_BATCH_SIZE = 50


def request_cycle_if_due(
    instance: dg.DagsterInstance, settings: Settings, now: float
) -> dg.RunRequest | dg.SkipReason:
    """Request a cycle unless one has already started in the interval that contains `now`.

    Intervals are aligned to the Unix epoch, so cycles do not drift. Missed cycles are coalesced
    into one run.
    """
    interval_secs = settings.agg_agent_interval_secs
    interval_id = f"{int(now // interval_secs)}x{interval_secs}s"
    interval_tags = {tags.INTERVAL: interval_id} | tags.build_owner_tags(settings)
    if instance.get_run_ids(dg.RunsFilter(tags=interval_tags), limit=1):
        return dg.SkipReason(f"The next cycle is due in {-now % interval_secs:.0f} s.")
    if jobs.CycleState(instance, settings).is_blocking_next_cycle():
        return dg.SkipReason("The previous cycle is still running.")
    request = jobs.build_stage_request(jobs.INGEST_STAGE, interval_id, interval_tags)
    return jobs.assign_owner(request, settings)


def build_cycle_schedule(interval_secs: int) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=SCHEDULE_NAME,
        cron_schedule=build_cron_expression(interval_secs),
        execution_timezone="UTC",
        job=jobs.CYCLE_JOBS[jobs.INGEST_STAGE.job_name],
        default_status=dg.DefaultScheduleStatus.RUNNING,
        required_resource_keys=RESOURCE_KEYS,
        description=f"Starts a cycle every {interval_secs:,} seconds (AGG_AGENT_INTERVAL_SECS). "
        "While this is off, only new files and triggers start one.",
    )
    def start_cycle(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        settings, _ = load_resource_settings(context.resources)
        locks.delete_stale_run_locks(settings)
        sensor_ticks.record_tick(settings, SCHEDULE_NAME)
        if settings.agg_agent_interval_secs % 60:
            return dg.SkipReason(
                "AGG_AGENT_INTERVAL_SECS is not a multiple of 60, so cycle_sensor starts cycles."
            )
        return request_cycle_if_due(context.instance, settings, time.time())

    return start_cycle


def build_cron_expression(interval_secs: int) -> str:
    """Return the cron that ticks when each interval starts, or else one that ticks every minute."""
    if interval_secs == 86400:
        return "0 0 * * *"
    if interval_secs % 3600 == 0 and 86400 % interval_secs == 0:
        return f"0 {_format_cron_step(interval_secs // 3600)} * * *"
    if interval_secs % 60 == 0 and 3600 % interval_secs == 0:
        return f"{_format_cron_step(interval_secs // 60)} * * * *"
    return "* * * * *"


def _format_cron_step(step: int) -> str:
    return "*" if step == 1 else f"*/{step}"


def is_schedule_running(context: dg.SensorEvaluationContext) -> bool:
    """Return whether the daemon has loaded this code location's schedule, and it is on."""
    if not (context.instance.schedule_storage and (location := context.code_location_origin)):
        return False
    return any(
        state.instigator_name == SCHEDULE_NAME
        and state.origin.location_name == location.location_name
        and state.is_running
        for state in context.instance.all_instigator_state()
    )


def prune_run_history(instance: dg.DagsterInstance, now: datetime) -> None:
    """Delete finished daemon runs older than `_RUN_RETENTION`. Dagster purges only ticks.

    The oldest are deleted first, so a stage's run never outlives the downstream run that processed
    it.
    """
    expired_filter = dg.RunsFilter(
        tags={tags.UNATTENDED: "true"}, updated_before=now - _RUN_RETENTION
    )
    for record in instance.get_run_records(expired_filter, limit=_PRUNE_BATCH_SIZE, ascending=True):
        run = record.dagster_run
        if run.is_finished:
            instance.compute_log_manager.delete_logs(prefix=[run.run_id])
            instance.delete_run(run.run_id)
