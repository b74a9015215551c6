"""One asset, with an optional schedule, per review job YAML file in `jobs/`.

An invalid file yields an asset that fails with the reason. Other definitions are unaffected.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from keyword import iskeyword
from pathlib import Path
from zlib import crc32

import dagster as dg

from hermes_pipelines.analytics import catalog
from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.defs.assets.review import build_review_asset
from hermes_pipelines.defs.namespace import AssetNamespace, get_job_name
from hermes_pipelines.defs.resources import RESOURCE_KEYS, load_resource_settings
from hermes_pipelines.defs.runtime.executor import hermes_executor
from hermes_pipelines.defs.runtime.internals import (
    get_latest_completed_cron_tick,
    is_valid_cron_string,
)
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations.triggers import CYCLE
from hermes_pipelines.review import job_loader
from hermes_pipelines.review.facts.registry import escape_markdown
from hermes_pipelines.review.job_config import ReviewJobConfig
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


def add_user_jobs(
    built_in: dg.Definitions,
    settings: Settings,
    namespace: AssetNamespace,
    aggregate_names: Collection[str],
) -> dg.Definitions:
    if not (paths := job_loader.list_job_files(settings)):
        return built_in
    used_names, user_definitions = _collect_names(built_in), []
    for path in paths:
        user_definitions.append(
            _build_file_definitions(path, used_names, namespace, aggregate_names)
        )
        used_names |= _collect_names(user_definitions[-1])
    return dg.Definitions.merge(built_in, *user_definitions)


def _build_file_definitions(
    path: Path,
    used_names: Collection[str],
    namespace: AssetNamespace,
    aggregate_names: Collection[str],
) -> dg.Definitions:
    """Build the definitions for `path`, or a failing placeholder if its name is unusable."""
    name = job_loader.derive_job_name(path)
    if name.isidentifier() and not iskeyword(name):
        with suppress(dg.DagsterInvalidDefinitionError):  # Dagster reserves some names
            if not _collect_names(
                definitions := _build_job_definitions(path, name, namespace, aggregate_names)
            ) & {
                *used_names,
                CYCLE,
                "latest",
            }:
                return definitions
    message = (
        f"The job in {path} needs another name: {name!r} is already used, or does not start with "
        "a letter from a to z. Rename the file."
    )

    def raise_name_error(_: Settings) -> tuple[ReviewJobConfig, None]:
        raise InvalidDataError(message)

    placeholder_name = f"misnamed_job_{crc32(bytes(path)):08x}"
    return dg.Definitions(
        [
            build_review_asset(
                placeholder_name, raise_name_error, (), escape_markdown(message, 1000), namespace
            )
        ]
    )


def _build_job_definitions(
    path: Path, name: str, namespace: AssetNamespace, aggregate_names: Collection[str]
) -> dg.Definitions:
    def load_at_run_start(settings: Settings) -> tuple[ReviewJobConfig, str | None]:
        # Another process's definitions may have published an aggregate that these lack.
        with translate_redis_errors(settings), connect_redis(settings) as redis:
            return _load_job_config(path, {*aggregate_names, *catalog.list_specs(redis)})

    try:
        job_config, _ = _load_job_config(path, aggregate_names)
    except InvalidDataError as error:
        failing_asset = build_review_asset(
            name, load_at_run_start, (), escape_markdown(str(error), 1000), namespace
        )
        return dg.Definitions([failing_asset])
    description = (
        f"{escape_markdown(job_config.title)}, from {escape_markdown(path.name)}.\n\n"
        f"**Redis key:** `{job_config.redis_key}`"
    )
    asset = build_review_asset(
        name,
        load_at_run_start,
        sorted({*job_config.aggregate_names}),
        description,
        namespace,
    )
    if not job_config.schedule:
        return dg.Definitions([asset])
    asset_job = dg.define_asset_job(f"{name}_job", [asset.key], executor_def=hermes_executor)

    def request_run(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        request = dg.RunRequest(tags=tags.build_daemon_run_tags(name))
        return jobs.assign_owner(request, load_resource_settings(context.resources)[0])

    schedule = dg.ScheduleDefinition(
        name=f"{name}_schedule",
        job=asset_job,
        description=f"Runs {name}. While this is off, it runs only when triggered or launched.",
        cron_schedule=job_config.schedule,
        execution_timezone=job_config.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        execution_fn=request_run,
        required_resource_keys=RESOURCE_KEYS,
    )
    return dg.Definitions([asset], [schedule], jobs=[asset_job])


def _load_job_config(
    path: Path, aggregate_names: Collection[str]
) -> tuple[ReviewJobConfig, str | None]:
    """Return the job's config and its schedule's latest tick in ISO format, if it has one."""
    job_config = job_loader.load_job_config(path, aggregate_names)
    if not job_config.schedule:
        return job_config, None
    if not is_valid_cron_string(job_config.schedule):
        raise InvalidDataError(
            f'The schedule in {path} is not a valid cron expression, such as "30 8 * * 1-5".'
        )
    tick = get_latest_completed_cron_tick(
        job_config.schedule, datetime.now(UTC), job_config.timezone
    )
    return job_config, tick.isoformat()


def _collect_names(definitions: dg.Definitions) -> set[str]:
    """Return the names of all assets, ops, graphs, jobs, schedules and sensors."""
    names = set()
    for asset in definitions.assets or ():
        if isinstance(asset, dg.AssetSpec):
            names.add(asset.key.path[-1])
        elif isinstance(asset, dg.AssetsDefinition):
            names |= {key.path[-1] for key in asset.keys} | {get_job_name(asset)}
            names |= {node.name for node in asset.node_def.iterate_node_defs()}
    other_definitions = (definitions.jobs, definitions.schedules, definitions.sensors)
    return names | {definition.name for group in other_definitions for definition in group or ()}
