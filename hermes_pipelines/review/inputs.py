"""Collect the current facts and charts for a review job."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from redis import Redis

from hermes_pipelines import llm
from hermes_pipelines.analytics.catalog import find_spec
from hermes_pipelines.analytics.charts import chart_svg
from hermes_pipelines.errors import InvalidDataError, NotPublished
from hermes_pipelines.review import job_loader
from hermes_pipelines.review.facts.declared import build_declared_facts
from hermes_pipelines.review.facts.quotes import filter_secret_quotes
from hermes_pipelines.review.facts.topics import TOPICS, build_payload_facts
from hermes_pipelines.review.job_config import ReviewJobConfig
from hermes_pipelines.review.state import ReviewState, get_forced_run_path
from hermes_pipelines.review.tools.files import JobDirectory
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import published
from hermes_pipelines.stores.lake.manifest import compute_fingerprint, read_snapshot
from hermes_pipelines.stores.lake_integrity import read_verified_snapshot


def collect_inputs(
    job: ReviewJobConfig, settings: Settings, redis: Redis, schedule_tick: str | None
) -> ReviewState:
    """Build the initial review state and compute its idempotency key.

    `schedule_tick` identifies the latest tick of the job's schedule, or is None without one.
    """
    maker = llm.resolve_endpoint(settings, "maker", job.models.maker)
    checker = resolve_checker_endpoint(settings, job)
    # A lost lake would omit every aggregate, and leave a draft of the other inputs alone.
    lake = read_verified_snapshot(settings, ()) if job.aggregate_names else read_snapshot(settings)
    review = ReviewState(
        job=job,
        version="",
        revision=lake.revision,
        today=datetime.now(ZoneInfo(job.timezone)).date().isoformat(),
        is_sample=settings.is_sample,
        maker_model=maker.model if maker else None,
        checker_model=checker.model if maker and checker else None,
    )
    # A data directory that has never held data does not own the keys in a shared Redis.
    for name in job.aggregate_names if review.revision else ():
        with suppress(NotPublished):
            if not (aggregate := find_spec(redis, name)):
                continue
            payload = published.decode_payload(
                *published.read_published_value(redis, aggregate.key)
            )
            facts = (
                build_payload_facts(payload, job.language)
                if name in TOPICS
                else build_declared_facts(aggregate, payload, job.language)
            )
            if review.registry.add_facts(facts):
                review.charts[name] = chart_svg(aggregate, payload)
                review.is_sample |= payload.sample
    for name in (name for name in job.inputs if name not in job.aggregate_names):
        try:
            facts = JobDirectory(job_loader.ensure_job_directory(settings, job)).read_facts(name)
        except InvalidDataError as error:
            raise InvalidDataError(f"Cannot read an input of {job.name}: {error}") from None
        review.registry.add_facts(filter_secret_quotes(facts, settings))
    # Tool results are not known in advance, so such a job runs once per schedule tick or day.
    time_bucket = (
        (schedule_tick or review.today) if job.tools.can_add_facts or not job.inputs else None
    )
    hashed_config = replace(job, schedule=None, level=None, channels=())
    review.version = compute_fingerprint(
        hashed_config,
        review.registry,
        review.charts,
        review.maker_model,
        review.checker_model,
        time_bucket,
    )
    # A forced draft is a new version, so it needs its own approval and later runs keep it.
    with suppress(FileNotFoundError):
        forced_run_id = get_forced_run_path(settings, job.name).read_bytes()
        review.version = compute_fingerprint(review.version, [forced_run_id])
    return review


def resolve_checker_endpoint(settings: Settings, job: ReviewJobConfig) -> llm.LlmEndpoint | None:
    """Resolve the Checker's LLM endpoint, falling back to the job's Maker model."""
    checker_endpoint = llm.resolve_endpoint(settings, "checker", job.models.checker)
    return checker_endpoint or llm.resolve_endpoint(settings, "checker", job.models.maker)
