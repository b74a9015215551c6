"""Write-audit-publish: the only path by which an aggregate reaches Redis."""

from dataclasses import dataclass, field, replace

from redis import Redis

from hermes_pipelines.analytics import catalog, staging
from hermes_pipelines.analytics.checks import ComparedTotals, list_checks
from hermes_pipelines.analytics.declaration import Aggregate, DeliveryOptions, NoInputError
from hermes_pipelines.operations.approval import JobOutput
from hermes_pipelines.operations.publishing import (
    UNCHANGED_DETAIL,
    PublishResult,
    PublishStatus,
    submit_output,
    withdraw_output,
)
from hermes_pipelines.schemas import Payload
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import published
from hermes_pipelines.stores.lake.manifest import LakeSnapshot
from hermes_pipelines.stores.lake_integrity import read_verified_snapshot
from hermes_pipelines.stores.published import Publication, get_meta_key
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


@dataclass(frozen=True)
class AggregateResult(PublishResult):
    payload: Payload | None = None
    differences: dict[str, list[str]] = field(default_factory=dict)
    """Differences by check name, for the checks that ran on this payload."""
    publication: Publication | None = None
    """The keys and values to write to Redis. None if a check failed."""
    totals: dict[str, ComparedTotals] = field(default_factory=dict)
    """Compared totals by check name, for the checks that this run executed."""


def refresh_aggregate(
    aggregate: Aggregate, settings: Settings, force: bool = False
) -> AggregateResult:
    """Compute, check and publish `aggregate`. With `force`, reuse no earlier result."""
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        lake = read_verified_snapshot(settings, aggregate.inputs)
        result = prepare_aggregate(aggregate, lake, settings, redis, force)
        return publish_aggregate(result, settings, redis)


def publish_aggregate(
    prepared: AggregateResult, settings: Settings, redis: Redis
) -> AggregateResult:
    """Publish or withdraw a prepared result, if the job's autonomy level permits it."""
    if not (publication := prepared.publication):
        return prepared
    job_name = publication.name
    if publication.data_version:
        output = JobOutput(publication.data_version, prepared.detail, [publication])
        result = submit_output(settings, job_name, output, is_new=prepared.status == "published")
    else:
        result = withdraw_output(
            settings,
            redis,
            job_name,
            publication.replaced_keys,
            publication.revision,
            prepared.detail,
        )
    if result.status == prepared.status:
        return prepared
    return replace(prepared, status=result.status, detail=result.detail, payload=None)


def prepare_aggregate(
    aggregate: Aggregate, lake: LakeSnapshot, settings: Settings, redis: Redis, force: bool = False
) -> AggregateResult:
    """Stage and check `aggregate` without writing to Redis."""
    try:
        plan = staging.plan_aggregate(aggregate, lake, settings)
        return _prepare_from_plan(plan, aggregate.get_delivery_options(settings), redis, force)
    except NoInputError as error:
        keys = _list_value_keys(aggregate, aggregate.get_delivery_options(settings))
        withdrawal = Publication(
            aggregate.name, lake.revision, replaced_keys=[*keys, *map(get_meta_key, keys)]
        )
        return AggregateResult("no input", str(error), publication=withdrawal)


def _prepare_from_plan(
    plan: staging.AggregatePlan, delivery: DeliveryOptions, redis: Redis, force: bool
) -> AggregateResult:
    aggregate, version = plan.aggregate, plan.data_version
    status: PublishStatus
    totals: dict[str, ComparedTotals] = {}
    if not force and (values := published.read_intact_values(redis, aggregate.name, version)):
        # Rewrite unchanged values: this renews the TTL and blocks slower runs of older revisions.
        value, meta = values[aggregate.key], values.get(get_meta_key(aggregate.key))
        status, detail = "unchanged", UNCHANGED_DETAIL
        differences: dict[str, list[str]] = {check.name: [] for check in list_checks(aggregate)}
    else:
        staged = staging.stage_aggregate(plan, force)
        differences, totals = staged.differences, staged.totals
        if not staged.passed:
            return AggregateResult(
                "failed",
                _format_failure_detail(differences),
                differences=differences,
                totals=totals,
            )
        value, meta = staging.encode_payload(aggregate, staged.document)
        status, detail = "published", _format_success_detail(staged)

    keys = _list_value_keys(aggregate, delivery)
    values = dict.fromkeys(keys, value) | {get_meta_key(key): meta for key in keys if meta}
    if aggregate.name not in catalog.discover_built_in_aggregates():
        values[catalog.get_spec_key(aggregate.name)] = catalog.encode_spec(aggregate)
    publication = Publication(aggregate.name, plan.lake.revision, version, values, delivery.ttl)
    return AggregateResult(
        status,
        detail,
        version,
        published.decode_payload(value, meta),
        differences,
        publication,
        totals,
    )


def _list_value_keys(aggregate: Aggregate, delivery: DeliveryOptions) -> list[str]:
    return [aggregate.key, *filter(None, [delivery.alias])]


def _format_success_detail(staged: staging.StagedAggregate) -> str:
    period_summary = (
        f"Computed {staged.periods_computed} periods and reused {staged.periods_reused}. "
    )
    return (
        period_summary if staged.periods_computed or staged.periods_reused else ""
    ) + "All checks passed."


def _format_failure_detail(differences: dict[str, list[str]]) -> str:
    lines = [
        f"{check_name}: {line}"
        for check_name, check_differences in differences.items()
        for line in check_differences
    ]
    overflow = [f"and {len(lines) - 5} more"] if len(lines) > 5 else []
    return "A check failed, so the last valid value stays published. " + "; ".join(
        lines[:5] + overflow
    )
