"""Decide whether a job's output is published, and describe the decision.

Every job that writes for readers goes through this module: aggregates, hot queries, briefings and
projections.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from redis import Redis

from hermes_pipelines.operations import approval
from hermes_pipelines.operations.approval import JobOutput
from hermes_pipelines.operations.state.run_results import DeliveryStatus, describe_delivery
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import data_versions, redis_ownership
from hermes_pipelines.stores.published import Publication, read_publication_record
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

PublishStatus = DeliveryStatus | Literal["unchanged", "skipped", "no input", "failed"]

UNCHANGED_DETAIL = "The inputs and the code are unchanged."


@dataclass(frozen=True)
class PublishResult:
    status: PublishStatus
    detail: str
    version: str | None = None
    """The version that is published, pending approval or reported."""


def submit_output(
    settings: Settings,
    job_name: str,
    output: JobOutput,
    *,
    is_new: bool,
    has_unsent_report: bool = False,
) -> PublishResult:
    """Publish `output` if the job's autonomy level permits it.

    `is_new` is false if Redis already has this content, which is then rewritten without approval.
    The status is "unchanged" in that case, unless `has_unsent_report` is set.
    """
    status = approval.deliver_output(settings, job_name, output, is_new=is_new)
    if status != "superseded" and not (is_new or has_unsent_report):
        return PublishResult("unchanged", output.summary, output.version)
    return _describe_result(job_name, status, output.version, output.summary)


def withdraw_output(
    settings: Settings,
    redis: Redis,
    job_name: str,
    keys: Sequence[str],
    lake_revision: int,
    reason: str,
    files: Mapping[str, bytes] = {},
) -> PublishResult:
    """Delete the `keys` of a job that has no input, if its autonomy level permits it.

    `files` replace the job's report files if a published value is deleted.
    """
    if may_delete_shared_data(lake_revision):
        record = read_publication_record(redis, job_name)
        is_published = bool((record and record.digests) or redis.exists(*keys))
        output = JobOutput(
            "withdrawal",
            f"Withdraws the published value. {reason}" if is_published else reason,
            [Publication(job_name, lake_revision, replaced_keys=list(keys))],
            dict(files) if is_published else {},
        )
        result = submit_output(settings, job_name, output, is_new=is_published)
        if result.status not in ("published", "unchanged"):
            return result
    return PublishResult("no input", reason)


def check_write_approval(
    settings: Settings, job_name: str, version: str, summary: str
) -> PublishResult | None:
    """Return the result of a job that may not write `version` to its own store, else None."""
    status = approval.require_approval(settings, job_name, version, summary)
    return _describe_result(job_name, status, version, summary) if status else None


def claim_redis_database(settings: Settings) -> redis_ownership.RedisOwner | None:
    """Make this data directory the database's owner, and return the owner that it replaced."""
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        previous_owner = redis_ownership.read_other_owner(settings, redis)
        with data_versions.reset_query_caches(redis):
            redis_ownership.transfer_ownership(settings, redis)
    return previous_owner


def may_delete_shared_data(lake_revision: int) -> bool:
    """Return False for a lake that never had data: what a shared server holds is not its own."""
    return lake_revision > 0


def _describe_result(
    job_name: str, status: DeliveryStatus, version: str, summary: str
) -> PublishResult:
    detail = f"{summary} {describe_delivery(job_name, status, version)}".rstrip()
    return PublishResult(status, detail, version)
