"""The one-screen health report of the `status` command."""

import time
from collections.abc import Iterator, Sequence

import click

from hermes_pipelines.formatting import replace_control_characters
from hermes_pipelines.operations.monitoring.health import HealthReport
from hermes_pipelines.operations.monitoring.redis_health import RedisHealth
from hermes_pipelines.operations.state.job_record import JobRecord
from hermes_pipelines.stores.query_metrics import QueryMetrics

_HEADINGS = ("job", "status", "last run", "result", "runs", "failed", "retries")
_MAX_KEYS_SHOWN = 10
_MAX_MESSAGE_LENGTH = 600


def print_health(health: HealthReport) -> None:
    for line in _format_health(health):
        click.echo(replace_control_characters(line))
    if not health.problems:
        click.secho("\nNo action required.", fg="green")
        return
    click.secho("\nAction required:", fg="red", bold=True)
    jobs_by_message: dict[str, list[str]] = {}  # An outage gives all jobs the same message.
    for problem in health.problems:
        text = problem.text.replace(f"resume {problem.job}`", "resume JOB`")
        jobs_by_message.setdefault(text, []).extend(filter(None, [problem.job]))
    for text, job_names in jobs_by_message.items():
        prefix = f"{', '.join(job_names)}: " if job_names else ""
        text = text.replace(
            "resume JOB`", f"resume {'--all' if job_names[1:] else ''.join(job_names)}`"
        )
        click.echo(
            replace_control_characters(f"- {prefix}{' '.join(text.split())[:_MAX_MESSAGE_LENGTH]}")
        )


def _format_health(health: HealthReport) -> Iterator[str]:
    if health.jobs:
        yield from _align_columns([_HEADINGS, *map(_format_job_row, health.jobs)])
    else:
        yield "No job has run yet. Run `hermes-pipelines refresh` or `hermes-pipelines up`."
    for record in health.jobs:
        if metrics := list(_format_optional_metrics(record)):
            yield f"{record.job_name}: {', '.join(metrics)}."
    if not health.redis.error_message:
        yield from _format_redis_health(health.redis)
    if health.unsent_count:
        yield f"Notifications: {health.unsent_count:,} to send."


def _format_job_row(record: JobRecord) -> Sequence[str]:
    job_status, last_result = record.job_status, record.job_status.last_run
    counts = (
        job_status.success_count + job_status.failure_count,
        job_status.failure_count,
        job_status.retry_count,
    )
    age, result = (
        (f"{_format_age(last_result.finished_at)} ago", last_result.status)
        if last_result
        else ("never", "")
    )
    return (
        record.job_name,
        f"{record.state.level} {record.state.status}",
        age,
        result,
        *(f"{count:,}" for count in counts),
    )


def _format_optional_metrics(record: JobRecord) -> Iterator[str]:
    job_status = record.job_status
    if job_status.pass_rate is not None:
        yield f"Checker pass rate {job_status.pass_rate:.0%}"
    if job_status.slowest_maker_secs:
        yield f"Maker latency {job_status.slowest_maker_secs:.1f} s"
    if job_status.escalation_count:
        yield f"escalations {job_status.escalation_count:,}"
    if job_status.corruption_count:
        yield f"corrupt state files {job_status.corruption_count:,}"


def _format_redis_health(redis: RedisHealth) -> Iterator[str]:
    keys = sorted(redis.keys, key=lambda key: key.job_name == "hot_queries")
    ages = [
        (key.name, _format_age(key.generated_at.timestamp()) if key.generated_at else "gone")
        for key in keys
    ]
    if ages:
        yield ""
        yield from _align_columns([("key", "age"), *ages[:_MAX_KEYS_SHOWN]])
    if omitted := ages[_MAX_KEYS_SHOWN:]:
        yield f"and {len(omitted):,} more, which --json lists"
    states = {
        name: agent.state if agent.alive else "not running" for name, agent in redis.agents.items()
    }
    yield ""
    yield f"Agents: {', '.join(f'{name} {state}' for name, state in states.items())}."
    yield (
        f"Inbox: {redis.pending_trigger_count:,} waiting or running, "
        f"{redis.dead_letter_count:,} dead letters."
    )
    if dead_letter := redis.newest_dead_letter:
        age = _format_age(dead_letter.at.timestamp())
        yield f"The newest, {age} ago: {dead_letter.reason[:_MAX_MESSAGE_LENGTH]}"
    if redis.queries:
        yield _format_query_metrics(redis.queries)


def _format_query_metrics(queries: QueryMetrics) -> str:
    line = f"Queries: {queries.hits + queries.misses + queries.uncached:,} answered"
    line += f", {queries.errors:,} failed"
    if queries.hit_rate is not None:
        line += f", cache hit rate {queries.hit_rate:.0%}"
    if timed_count := max(queries.latency_buckets.values()):
        line += f", {queries.latency_secs / timed_count * 1000:,.0f} ms on average when not cached"
    return f"{line}."


def _format_age(timestamp: float) -> str:
    age_secs = max(time.time() - timestamp, 0)
    for unit, unit_secs in (("d", 86400), ("h", 3600), ("min", 60)):
        if age_secs >= 2 * unit_secs:
            return f"{age_secs // unit_secs:.0f} {unit}"
    return f"{age_secs:.0f} s"


def _align_columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
