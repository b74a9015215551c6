"""The asset jobs: the five stages of a cycle, and the job that triggers launch.

    ingest ─┬─► aggregates ───────────┬─► briefing
            └─► graph ─► hot queries ─┘

Each stage is a separate run that starts when its upstream runs have finished, with any status. This
isolates failures, and the aggregates do not wait for the graph. The run history is the only state.
A stage that is killed or fails to launch is run again before its downstream stages start.
"""

import time
from dataclasses import dataclass
from typing import Any, Literal

import dagster as dg

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.namespace import OWN_ASSETS, select_stages
from hermes_pipelines.defs.runtime.executor import hermes_executor
from hermes_pipelines.settings import Settings

MAX_RUN_ATTEMPTS = 3
_LONG_GRAPH_BUILD_SECS = 60
_FINISHED_STATUSES = [
    dg.DagsterRunStatus.SUCCESS,
    dg.DagsterRunStatus.FAILURE,
    dg.DagsterRunStatus.CANCELED,
]
_ACTIVE_STATUSES = [status for status in dg.DagsterRunStatus if status not in _FINISHED_STATUSES]


@dataclass(frozen=True)
class CycleStage:
    job_name: str
    description: str
    assets: dg.AssetSelection
    upstream: tuple["CycleStage", ...] = ()
    queue: str = "cycle"


INGEST_STAGE = CycleStage(
    "cycle_1_ingest",
    "Load new files. Launch this job to run a full cycle.",
    select_stages("ingest"),
)
AGGREGATES_STAGE = CycleStage(
    "cycle_2_aggregates",
    "Refresh the aggregates and the documents.",
    select_stages("aggregates"),
    upstream=(INGEST_STAGE,),
)
GRAPH_STAGE = CycleStage(
    "cycle_2_graph",
    "Refresh the graph, in a separate run queue.",
    select_stages("graph"),
    upstream=(INGEST_STAGE,),
    queue="graph",
)
HOT_QUERIES_STAGE = CycleStage(
    "cycle_3_hot_queries",
    "Precompute the hot queries.",
    select_stages("hot_queries"),
    upstream=(GRAPH_STAGE,),
)
BRIEFING_STAGE = CycleStage(
    "cycle_4_briefing",
    "Write the briefing from the currently published aggregates.",
    select_stages("briefing"),
    upstream=(AGGREGATES_STAGE, HOT_QUERIES_STAGE),
)
CYCLE_STAGES = (INGEST_STAGE, AGGREGATES_STAGE, GRAPH_STAGE, HOT_QUERIES_STAGE, BRIEFING_STAGE)
CYCLE_JOBS = {
    stage.job_name: dg.define_asset_job(
        stage.job_name, stage.assets, description=stage.description, executor_def=hermes_executor
    )
    for stage in CYCLE_STAGES
}

triggered_job = dg.define_asset_job(
    "triggered_job",
    OWN_ASSETS,
    executor_def=hermes_executor,
    description="Materialize the asset that a trigger names, and its upstream assets.",
)


def build_logger_config(level: Literal["INFO", "CRITICAL"]) -> dict[str, Any]:
    """Return run config that sets the console log level. All events still reach the UI.

    Dagster's default level prints about a dozen lines per step.
    """
    return {"loggers": {"console": {"config": {"log_level": level}}}}


def build_stage_request(
    stage: CycleStage, run_key: str, extra_tags: dict[str, str] | None = None
) -> dg.RunRequest:
    run_tags = tags.build_daemon_run_tags(stage.queue) | (extra_tags or {})
    return dg.RunRequest(
        run_key, build_logger_config("INFO"), job_name=stage.job_name, tags=run_tags
    )


def assign_owner(request: dg.RunRequest, settings: Settings) -> dg.RunRequest:
    """Tag `request` with its data directory, and move it to that directory's own run queue."""
    owner_tags = tags.build_owner_tags(settings)
    queue = f"{request.tags[tags.QUEUE].split()[0]} {owner_tags[tags.DATA_DIRECTORY]}"
    return request.with_replaced_attrs(tags={**request.tags, **owner_tags, tags.QUEUE: queue})


def was_interrupted(run: dg.DagsterRun) -> bool:
    """Return whether `run` was killed or never launched, not cancelled or failed in a step."""
    return (
        run.status == dg.DagsterRunStatus.FAILURE
        and run.tags.get("dagster/failure_reason") != "STEP_FAILURE"
    )


def is_retry_due(run: dg.DagsterRun) -> bool:
    """Return whether `run` must be repeated. The trigger queue repeats a trigger's run itself."""
    return (
        was_interrupted(run)
        and tags.TRIGGER not in run.tags
        and _get_attempt_number(run) < MAX_RUN_ATTEMPTS
    )


def build_retry_request(
    run: dg.DagsterRun, job_name: str, asset_keys: list[dg.AssetKey] | None = None
) -> dg.RunRequest:
    run_tags = tags.build_daemon_run_tags(run.tags.get(tags.QUEUE, INGEST_STAGE.queue)) | {
        tags.RETRY_OF: run.run_id,
        tags.ATTEMPT: str(_get_attempt_number(run) + 1),
    }
    return dg.RunRequest(
        f"retry {run.run_id}",
        build_logger_config("INFO"),
        job_name=job_name,
        asset_selection=asset_keys,
        tags=run_tags,
    )


def _get_attempt_number(run: dg.DagsterRun) -> int:
    return int(run.tags.get(tags.ATTEMPT, 1))


class CycleState:
    """The progress of one data directory's cycle, derived from the run history."""

    def __init__(self, instance: dg.DagsterInstance, settings: Settings) -> None:
        owner_tags = tags.build_owner_tags(settings)

        def get_latest_run(
            stage: CycleStage, statuses: list[dg.DagsterRunStatus]
        ) -> dg.RunRecord | None:
            run_filter = dg.RunsFilter(job_name=stage.job_name, statuses=statuses, tags=owner_tags)
            return next(iter(instance.get_run_records(run_filter, limit=1)), None)

        # Query active runs first: a run that finishes between the two queries is then seen twice
        # rather than missed.
        self._active_runs = {
            stage.job_name: get_latest_run(stage, _ACTIVE_STATUSES) for stage in CYCLE_STAGES
        }
        finished_runs = {
            stage.job_name: get_latest_run(stage, _FINISHED_STATUSES) for stage in CYCLE_STAGES
        }
        self._next_requests = {
            stage.job_name: _build_next_request(stage, finished_runs, instance)
            for stage in CYCLE_STAGES
        }

    def build_due_requests(self) -> list[dg.RunRequest]:
        return [
            request
            for stage in CYCLE_STAGES
            if (request := self._next_requests[stage.job_name])
            and not self.is_active(stage)
            and not any(map(self._is_pending, stage.upstream))
        ]

    def is_active(self, stage: CycleStage) -> bool:
        return self._active_runs[stage.job_name] is not None

    def is_blocking_next_cycle(self) -> bool:
        """Return whether the current cycle must finish before the next one starts.

        A long graph build does not block: the aggregates continue to refresh, and the downstream
        stages run once after the build.
        """
        graph_run = self._active_runs[GRAPH_STAGE.job_name]
        if (
            graph_run
            and time.time() - (graph_run.start_time or time.time()) > _LONG_GRAPH_BUILD_SECS
        ):
            return self._is_pending(AGGREGATES_STAGE)
        return any(map(self._is_pending, CYCLE_STAGES))

    def _is_pending(self, stage: CycleStage) -> bool:
        is_upstream_pending = any(map(self._is_pending, stage.upstream))
        return (
            is_upstream_pending
            or self.is_active(stage)
            or self._next_requests[stage.job_name] is not None
        )


def _build_next_request(
    stage: CycleStage, finished_runs: dict[str, dg.RunRecord | None], instance: dg.DagsterInstance
) -> dg.RunRequest | None:
    """Return the run that `stage` owes: for new upstream runs, or to repeat an interrupted run."""
    if upstream_run_ids := _get_unprocessed_upstream_runs(stage, finished_runs, instance):
        run_key = f"{stage.job_name} {upstream_run_ids}"
        return build_stage_request(stage, run_key, {tags.UPSTREAM_RUNS: upstream_run_ids})
    if (record := finished_runs[stage.job_name]) and is_retry_due(record.dagster_run):
        return build_retry_request(record.dagster_run, stage.job_name)
    return None


def _get_unprocessed_upstream_runs(
    stage: CycleStage, finished_runs: dict[str, dg.RunRecord | None], instance: dg.DagsterInstance
) -> str | None:
    """Return the space-separated ids of the latest upstream runs, unless `stage` ran for them."""
    upstream_records = (finished_runs[upstream_stage.job_name] for upstream_stage in stage.upstream)
    upstream_run_ids = " ".join(record.dagster_run.run_id for record in upstream_records if record)
    run_filter = dg.RunsFilter(job_name=stage.job_name, tags={tags.UPSTREAM_RUNS: upstream_run_ids})
    if not upstream_run_ids or instance.get_run_ids(run_filter, limit=1):
        return None
    return upstream_run_ids
