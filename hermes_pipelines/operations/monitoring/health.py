"""Collect the health report that `status` prints, including problems that need an operator."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from hermes_pipelines.errors import FatalError, HermesError
from hermes_pipelines.operations import processes
from hermes_pipelines.operations.monitoring import alerts, cycle_alerts, redis_health
from hermes_pipelines.operations.monitoring.redis_health import RedisHealth
from hermes_pipelines.operations.notifier import channels
from hermes_pipelines.operations.notifier.message import NotificationMessage
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.operations.state import job_record, json_export
from hermes_pipelines.operations.state.job_record import JobRecord
from hermes_pipelines.operations.state.run_results import describe_delivery
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.embedded_redis import list_damaged_logs
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.lake_integrity import iter_lake_problems

_UNSENT_GRACE_SECS = 300
"""How long a message may stay in the outbox before it is reported as a problem."""
_SUPERVISOR_CRASHED_MESSAGE = (
    "`up` exited unexpectedly. Restart it, or run `hermes-pipelines down` to leave it stopped."
)


@dataclass(frozen=True)
class HealthProblem:
    text: str
    job: str | None = None


@dataclass(frozen=True)
class HealthReport:
    jobs: list[JobRecord]
    redis: RedisHealth
    unsent_count: int
    problems: list[HealthProblem]

    def to_json(self) -> dict[str, Any]:
        queries, now = self.redis.queries, time.time()
        return {
            "needs_person": bool(self.problems),
            "problems": self.problems,
            "jobs": {record.job_name: self.job_to_json(record) for record in self.jobs},
            "key_age_seconds": {
                key.name: key.generated_at and round(now - key.generated_at.timestamp())
                for key in self.redis.keys
            },
            "agents": self.redis.agents,
            "queries": queries
            and msgspec.structs.asdict(queries)
            | {
                "hit_rate": queries.hit_rate,
                "latency_buckets": {
                    str(bound): count for bound, count in queries.latency_buckets.items()
                },
            },
            "triggers_waiting": self.redis.pending_trigger_count,
            "dead_letters": self.redis.dead_letter_count,
            "newest_dead_letter": self.redis.newest_dead_letter,
            "notifications_unsent": self.unsent_count,
        }

    def job_to_json(self, record: JobRecord) -> dict[str, Any]:
        job_status = record.job_status
        return json_export.export_state(record.state) | {
            "last_result": job_status.last_run
            and {"status": job_status.last_run.status, "detail": job_status.last_run.detail},
            "metrics": {
                "run_count": job_status.success_count + job_status.failure_count,
                "run_success": job_status.success_count,
                "run_fail": job_status.failure_count,
                "retry_count": job_status.retry_count,
                "checker_pass_rate": job_status.pass_rate,
                "maker_latency": job_status.slowest_maker_secs or None,
                "state_write_corrupt": job_status.corruption_count,
                "human_escalation": job_status.escalation_count,
            },
            "problems": [
                problem.text for problem in self.problems if problem.job == record.job_name
            ],
        }


def check_health(
    settings: Settings, job_names: Sequence[str], settings_error: FatalError | None = None
) -> HealthReport:
    """Check the jobs, Redis and the channels. `settings_error` is reported as a problem."""
    records, problems = [], [HealthProblem(str(settings_error))] if settings_error else []
    for job_name in job_names:
        try:
            records.append(job_record.read_job_record(settings, job_name))
            problems += _iter_job_problems(records[-1])
        except (FatalError, OSError) as error:
            problems.append(HealthProblem(str(error), job_name))
    redis = redis_health.check_redis_health(settings, list(job_names))
    unsent_messages = NotificationOutbox(settings).list_pending()
    problems += [*_iter_redis_problems(redis), *_iter_channel_problems(settings, unsent_messages)]
    # A stale job that has never run has no state, so it is reported along with all jobs.
    has_all_jobs = set(job_names) >= set(job_record.list_job_names(settings))
    problems += [
        HealthProblem(f"{cycle_alerts.STALE_OUTPUT}: {cycle_alerts.STALE_OUTPUT_TEXT}", job_name)
        for job_name in cycle_alerts.find_stale_jobs(settings)
        if has_all_jobs or job_name in job_names
    ]
    problems += _iter_daemon_problems(settings)
    problems += _iter_storage_problems(settings)
    redacted_problems = [
        HealthProblem(redact_secrets(problem.text, settings), problem.job) for problem in problems
    ]
    return HealthReport(records, redis, len(unsent_messages), redacted_problems)


def _iter_job_problems(record: JobRecord) -> Iterator[HealthProblem]:
    for alert in alerts.get_active_alerts(record):
        file_references = "".join(f" See {file}" for file in alert.files)
        yield HealthProblem(f"{alert.name}: {alert.text}{file_references}", record.job_name)
    if (pending := record.job_status.pending_approval) and not pending.approved:
        remedy = describe_delivery(record.job_name, "held", pending.version)
        yield HealthProblem(f"{pending.summary} {remedy}", record.job_name)


def _iter_daemon_problems(settings: Settings) -> Iterator[HealthProblem]:
    if processes.has_supervisor_crashed(settings):
        yield HealthProblem(_SUPERVISOR_CRASHED_MESSAGE)
    for process, name in processes.find_running_processes(settings).items():
        if processes.is_suspended(process.pid):
            remedy = f"Resume it with `kill -CONT {process.pid}`."
            yield HealthProblem(f"The process `{name}` is suspended. {remedy}")
    if alert := cycle_alerts.get_sensor_alert(settings):
        yield HealthProblem(f"{alert.name}: {alert.text}")


def _iter_storage_problems(settings: Settings) -> Iterator[HealthProblem]:
    for path in list_damaged_logs(settings.data_dir / "redis"):
        yield HealthProblem(
            "The embedded Redis restarted empty, because its append-only log was damaged. Pending "
            f"triggers and hot query registrations are lost. Delete {path} to acknowledge this."
        )
    try:
        yield from map(HealthProblem, iter_lake_problems(settings))
        for tie in read_snapshot(settings).list_ties():
            remedy = "The first is used. Run `hermes-pipelines unload ID` for the wrong one."
            yield HealthProblem(f"{tie.message} {remedy}")
    except (HermesError, OSError) as error:
        yield HealthProblem(str(error))


def _iter_redis_problems(redis: RedisHealth) -> Iterator[HealthProblem]:
    if redis.error_message:
        yield HealthProblem(redis.error_message)
    for key in redis.keys:
        if not key.generated_at:
            remedy = f"Run `hermes-pipelines refresh {key.job_name}`."
            yield HealthProblem(f"{key.name} has expired or been removed. {remedy}", key.job_name)


def _iter_channel_problems(
    settings: Settings, unsent_messages: list[NotificationMessage]
) -> Iterator[HealthProblem]:
    for channel in channels.parse_channels(settings):
        from hermes_pipelines.operations.notifier.senders import find_url_error

        if url_error := find_url_error(channel):
            yield HealthProblem(f"{channel}: {url_error}")
    overdue_messages = [
        message
        for message in unsent_messages
        if message.last_error or time.time() - message.created_at > _UNSENT_GRACE_SECS
    ]
    if overdue_messages:
        reason = next(
            (message.last_error for message in overdue_messages if message.last_error),
            "`up` sends them.",
        )
        yield HealthProblem(f"Notifications queued for retry: {len(overdue_messages)}. {reason}")
