"""Sensors that advance the cycle, launch runs for new files and triggers, and do maintenance.

A trigger is removed from Redis only after its run has finished, so a crash cannot lose it. Its run
key identifies the message rather than its content: identical content can run again, but one message
cannot run twice.
"""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

import dagster as dg
from redis import RedisError

from hermes_pipelines.defs import jobs, schedules, tags
from hermes_pipelines.defs.interrupted_runs import handle_interrupted_runs
from hermes_pipelines.defs.namespace import OWN_ASSETS, get_job_name, is_lake_follower
from hermes_pipelines.defs.resources import RESOURCE_KEYS, load_resource_settings
from hermes_pipelines.defs.runtime.dead_runs import end_dead_runs
from hermes_pipelines.errors import HermesError, InvalidDataError
from hermes_pipelines.formatting import replace_control_characters
from hermes_pipelines.ingest import inbox
from hermes_pipelines.operations.monitoring import maintenance, sensor_ticks
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.operations.triggers import (
    CYCLE,
    JobTrigger,
    TriggerEntry,
    TriggerQueue,
    parse_trigger,
    parse_trigger_origin,
)
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import compute_fingerprint
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

_SCHEDULE_GRACE_SECS = 60
_MAX_TAG_LENGTH = 200
_RunStatus = dg.DagsterRunStatus

AssetKeysByJob = dict[str, set[dg.AssetKey]]
"""Maps each job name that a trigger may use to the assets that it materializes."""


@dg.sensor(
    jobs=[*jobs.CYCLE_JOBS.values(), jobs.triggered_job],
    minimum_interval_seconds=1,
    default_status=dg.DefaultSensorStatus.RUNNING,
    required_resource_keys=RESOURCE_KEYS,
    description="Starts each stage of a cycle, ends dead runs and repeats interrupted ones. "
    "While this is off, a cycle stops after ingest and nothing is published.",
)
def cycle_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """End dead runs, repeat interrupted ones, and start each cycle stage in order.

    It also starts the cycles at intervals that cron cannot express, and any that the schedule
    missed because the daemon was down or the previous cycle was running.
    """
    settings, _ = load_resource_settings(context.resources)
    end_dead_runs(context, settings)
    run_requests = list(handle_interrupted_runs(context, settings))
    run_requests += jobs.CycleState(context.instance, settings).build_due_requests()
    interval_secs = settings.agg_agent_interval_secs
    if is_schedule_running := schedules.is_schedule_running(context):
        sensor_ticks.record_tick(settings, schedules.SCHEDULE_NAME)  # its own ticks may be hourly
    is_tick_past = time.time() % interval_secs > _SCHEDULE_GRACE_SECS
    if interval_secs % 60 or (is_schedule_running and is_tick_past):
        start_request = schedules.request_cycle_if_due(context.instance, settings, time.time())
        run_requests += [start_request] if isinstance(start_request, dg.RunRequest) else []
    run_requests = [jobs.assign_owner(request, settings) for request in run_requests]
    sensor_ticks.record_tick(settings, "cycle_sensor")
    schedules.prune_run_history(context.instance, datetime.now(UTC))
    return dg.SensorResult(run_requests, skip_reason=None if run_requests else "No stage is due.")


@dg.sensor(
    minimum_interval_seconds=maintenance.INTERVAL_SECS,
    default_status=dg.DefaultSensorStatus.RUNNING,
    required_resource_keys=RESOURCE_KEYS,
    description="Renews the heartbeat, detects stale output and sends notifications. "
    "While this is off, queued notifications wait and staleness goes unreported.",
)
def watch_sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Renew the agent's heartbeat, record killed runs and stale output, and send notifications."""
    settings, _ = load_resource_settings(context.resources)
    repository = context.repository_def
    assert repository is not None
    # Record the tick first, or the pass would report this sensor after the machine was asleep.
    sensor_ticks.record_tick(settings, "watch_sensor")
    # Jobs alert on an outage once. Raising here would fail a tick every few seconds.
    errors = maintenance.run_maintenance(
        settings, _get_cycle_jobs(repository), get_trigger_jobs(repository)
    )
    if context.cursor != (today := str(datetime.now(UTC).date())):
        NotificationOutbox(settings).prune_archive()
        context.update_cursor(today)
    return dg.SkipReason(" ".join(errors) or "Maintenance completed.")


@dg.sensor(
    job=jobs.CYCLE_JOBS[jobs.INGEST_STAGE.job_name],
    minimum_interval_seconds=1,
    default_status=dg.DefaultSensorStatus.RUNNING,
    required_resource_keys=RESOURCE_KEYS,
    description="Starts a cycle when a file arrives in inbox/. "
    "While this is off, files wait for the next scheduled cycle.",
)
def folder_inbox_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Start a cycle when a completely written file appears in the data directory's inbox/."""
    settings, _ = load_resource_settings(context.resources)
    pending_files = inbox.list_pending_files(settings)
    if not (files := inbox.filter_complete_files(pending_files)):
        return dg.SkipReason("The inbox has no complete file.")
    if jobs.CycleState(context.instance, settings).is_active(jobs.INGEST_STAGE):
        return dg.SkipReason("An ingest run is in progress.")
    # One set of files requests one run. If that run does not load them, a later cycle does.
    run_key = compute_fingerprint(
        sorted((str(path), signature) for path, signature in files.items())
    )
    request = jobs.build_stage_request(
        jobs.INGEST_STAGE, run_key, tags.build_daemon_run_tags("trigger")
    )
    return jobs.assign_owner(request, settings)


@dg.sensor(
    jobs=[jobs.triggered_job, jobs.CYCLE_JOBS[jobs.INGEST_STAGE.job_name]],
    minimum_interval_seconds=1,
    default_status=dg.DefaultSensorStatus.RUNNING,
    required_resource_keys=RESOURCE_KEYS,
    description="Launches the jobs that are pushed to the Redis inbox. "
    "While this is off, triggers stay queued.",
)
def redis_inbox_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Launch the jobs and hot queries that are pushed to the Redis list AGG_AGENT_INBOX."""
    settings, _ = load_resource_settings(context.resources)
    try:
        run_requests = _poll_trigger_queue(context, settings)
    except (HermesError, RedisError) as error:
        # Jobs and `status` report outages. A failed tick would print a traceback every 5 s.
        return dg.SensorResult(
            skip_reason=redact_secrets(f"The inbox cannot be read: {error}", settings)
        )
    return dg.SensorResult(run_requests, skip_reason=None if run_requests else "No new trigger.")


def _poll_trigger_queue(
    context: dg.SensorEvaluationContext, settings: Settings
) -> list[dg.RunRequest]:
    from hermes_pipelines.query.hot.statistics import is_registered_query

    assert context.repository_def is not None
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        trigger_queue = TriggerQueue(redis, settings.agg_agent_inbox)
        if not (entries := trigger_queue.claim_triggers()):
            return []
        assets_by_job = get_trigger_jobs(context.repository_def)
        parse_message = partial(
            parse_trigger, job_names=assets_by_job, is_hot_query=partial(is_registered_query, redis)
        )
        return [
            jobs.assign_owner(_build_trigger_request(*pending, assets_by_job, settings), settings)
            for pending in _get_pending_triggers(
                entries, parse_message, trigger_queue, context.instance
            )
        ]


def _get_pending_triggers(
    entries: list[TriggerEntry],
    parse_message: Callable[[bytes], JobTrigger],
    trigger_queue: TriggerQueue,
    instance: dg.DagsterInstance,
) -> Iterator[tuple[TriggerEntry, JobTrigger, int]]:
    """Yield each entry that needs a run, with its trigger and zero-based attempt number.

    Acknowledge the entries that are finished, invalid or duplicates.
    """
    unstarted_triggers: set[JobTrigger] = set()
    launched_runs = instance.get_runs(
        dg.RunsFilter(tags={tags.TRIGGER: [entry.id for entry in entries]})
    )
    for entry in entries:
        runs = [run for run in launched_runs if run.tags[tags.TRIGGER] == entry.id]
        finished_runs = [run for run in runs if run.is_finished]
        if any(not jobs.was_interrupted(run) for run in finished_runs):
            trigger_queue.acknowledge_trigger(entry)
            continue
        try:
            trigger = parse_message(entry.message)
            if len(finished_runs) >= jobs.MAX_RUN_ATTEMPTS:
                raise InvalidDataError(
                    f"The trigger's run was interrupted {jobs.MAX_RUN_ATTEMPTS} times."
                )
        except InvalidDataError as error:
            trigger_queue.acknowledge_trigger(entry, dead_letter_reason=str(error))
            continue
        status = next((run.status for run in runs if not run.is_finished), None)
        if status is None and trigger in unstarted_triggers:
            # Coalesce it with the equal trigger whose run has not started yet.
            trigger_queue.acknowledge_trigger(entry)
        elif status in (None, _RunStatus.NOT_STARTED):  # possibly created but never queued
            unstarted_triggers.add(trigger)
            yield entry, trigger, len(finished_runs)
        elif status in (_RunStatus.QUEUED, _RunStatus.STARTING):
            unstarted_triggers.add(trigger)


def _get_cycle_jobs(repository: dg.RepositoryDefinition) -> list[str]:
    """Return the names of the jobs that a cycle brings up to date with the lake."""
    graph = repository.asset_graph
    cycle_keys = {key for stage in jobs.CYCLE_STAGES for key in stage.assets.resolve(graph)}
    return [
        get_job_name(assets)
        for assets in graph.assets_defs
        if assets.is_materializable and assets.keys & cycle_keys and is_lake_follower(assets)
    ]


def get_trigger_jobs(repository: dg.RepositoryDefinition) -> AssetKeysByJob:
    graph = repository.asset_graph
    own_keys = OWN_ASSETS.resolve(graph)
    assets_by_job = {
        key.path[-1]: set(dg.AssetSelection.assets(key).upstream().resolve(graph) & own_keys)
        for key in own_keys
    }
    return assets_by_job | {"ingest": set(jobs.INGEST_STAGE.assets.resolve(graph))}


def _build_trigger_request(
    entry: TriggerEntry,
    trigger: JobTrigger,
    attempt_number: int,
    assets_by_job: AssetKeysByJob,
    settings: Settings,
) -> dg.RunRequest:
    run_key = f"{entry.id} {attempt_number}"
    run_tags = tags.build_daemon_run_tags("trigger") | {tags.TRIGGER: entry.id}
    sender, reason = parse_trigger_origin(entry.message)
    request_fields = {
        tags.REQUESTED: trigger.hot_query or trigger.job,
        tags.SENDER: sender,
        tags.REASON: reason,
    }
    run_tags |= {
        tag: replace_control_characters(redact_secrets(text, settings))[:_MAX_TAG_LENGTH]
        for tag, text in request_fields.items()
        if text
    }
    if trigger.job == CYCLE:
        return jobs.build_stage_request(jobs.INGEST_STAGE, run_key, run_tags)
    asset_keys = assets_by_job[trigger.job]
    if trigger.hot_query is not None:
        asset_keys = {key for key in asset_keys if key.path[-1] == trigger.job}
        run_tags[tags.HOT_QUERY] = trigger.hot_query
    elif any(key.path[-1] == "holdings_graph" for key in asset_keys):
        # Graph builds take minutes and must not block other triggers.
        run_tags[tags.QUEUE] = jobs.GRAPH_STAGE.queue
    return dg.RunRequest(
        run_key,
        jobs.build_logger_config("INFO"),
        job_name=jobs.triggered_job.name,
        asset_selection=sorted(asset_keys),
        tags=run_tags,
    )
