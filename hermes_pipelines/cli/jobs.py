"""Validation of the JOB argument."""

import os
from contextlib import suppress
from functools import partial

import click
from redis import Redis

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations.monitoring.agent_state import read_trigger_jobs
from hermes_pipelines.operations.state.job_record import list_job_names
from hermes_pipelines.operations.triggers import parse_trigger
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


def validate_job_name(settings: Settings, job_name: str) -> None:
    """Raise UsageError unless `job_name` has stored state or is defined.

    A job that has never run is valid, so that it can be set to L2 before it first publishes.
    """
    known_names = set(list_job_names(settings))
    if job_name not in known_names:
        known_names |= load_defined_jobs().keys()
    if job_name not in known_names:
        raise click.UsageError(
            f"There is no job {job_name}. Choose from: {', '.join(sorted(known_names))}."
        )


def validate_trigger(settings: Settings, text: str) -> None:
    """Raise UsageError if neither the daemon nor this installation would accept the trigger."""
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        parse_message = partial(
            parse_trigger, os.fsencode(text), is_hot_query=partial(_is_hot_query, redis)
        )
        job_names = set(read_trigger_jobs(redis))
        with suppress(InvalidDataError):
            parse_message(job_names=job_names)
            return
        for job_name, asset_names in load_defined_jobs().items():
            job_names |= {job_name, *asset_names}
        try:
            parse_message(job_names=job_names)
        except InvalidDataError as error:
            raise click.UsageError(str(error)) from None


def _is_hot_query(redis: Redis, name: str) -> bool:
    from hermes_pipelines.query.hot.statistics import is_registered_query

    return is_registered_query(redis, name)


def load_defined_jobs() -> dict[str, list[str]]:
    """Return asset names by job name. This loads the definitions, which takes seconds."""
    from hermes_pipelines.defs.build import build_definitions
    from hermes_pipelines.defs.namespace import get_job_name

    graph = build_definitions().resolve_asset_graph()
    return {
        get_job_name(assets): [key.to_user_string() for key in assets.keys]
        for assets in graph.assets_defs
        if assets.is_materializable
    }
