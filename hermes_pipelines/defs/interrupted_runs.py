"""Count and repeat the daemon's runs that were killed or failed to launch."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg

from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.defs.namespace import get_job_name
from hermes_pipelines.defs.runtime.dead_runs import is_own_run
from hermes_pipelines.errors import HermesError
from hermes_pipelines.operations.supervision import record_launch_failure
from hermes_pipelines.settings import Settings

_LOOKBACK = timedelta(days=1)
_MAX_RUNS_PER_TICK = 50


def handle_interrupted_runs(
    context: dg.SensorEvaluationContext, settings: Settings
) -> Iterator[dg.RunRequest]:
    """Record the launch failures, and yield the retries of the scheduled runs of users' jobs.

    The cycle and the trigger queue repeat their own runs.
    """
    instance, repository = context.instance, context.repository_def
    assert repository is not None
    run_filter = dg.RunsFilter(
        statuses=[dg.DagsterRunStatus.FAILURE],
        tags={tags.UNATTENDED: "true"},
        updated_after=datetime.now(UTC) - _LOOKBACK,
    )
    for record in instance.get_run_records(run_filter, limit=_MAX_RUNS_PER_TICK):
        run = record.dagster_run
        if not (
            jobs.was_interrupted(run)
            and is_own_run(context, settings, run)
            and repository.has_job(run.job_name)
        ):
            continue
        if tags.FAILURE_RECORDED not in run.tags:
            with suppress(HermesError, OSError):  # `watch_sensor` reports unwritable job state
                _record_if_never_started(instance, settings, record, repository)
                instance.add_run_tags(run.run_id, {tags.FAILURE_RECORDED: "true"})
        if run.job_name not in jobs.CYCLE_JOBS and jobs.is_retry_due(run):
            request = jobs.build_retry_request(
                run, jobs.triggered_job.name, sorted(_get_asset_keys(run, repository))
            )
            if not instance.get_run_ids(dg.RunsFilter(tags={tags.RETRY_OF: run.run_id}), limit=1):
                yield request


def _record_if_never_started(
    instance: dg.DagsterInstance,
    settings: Settings,
    record: dg.RunRecord,
    repository: dg.RepositoryDefinition,
) -> None:
    """Record the failure unless a step started, in which case that step's job records it."""
    run = record.dagster_run
    if instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_START):
        return
    asset_keys = _get_asset_keys(run, repository)
    job_names = sorted(
        get_job_name(assets)
        for assets in repository.asset_graph.assets_defs
        if assets.is_materializable and assets.keys & set(asset_keys)
    )
    failed_at = record.end_time or record.update_timestamp.timestamp()
    cause = f"See the run {run.run_id} of {run.job_name} in the Dagster UI."
    record_launch_failure(settings, job_names, run.run_id, failed_at, cause)


def _get_asset_keys(
    run: dg.DagsterRun, repository: dg.RepositoryDefinition
) -> Collection[dg.AssetKey]:
    """Return the assets that `run` selected, except any that are no longer defined."""
    job_keys = repository.get_job(run.job_name).asset_layer.executable_asset_keys
    return set(run.asset_selection or job_keys) & set(job_keys)
