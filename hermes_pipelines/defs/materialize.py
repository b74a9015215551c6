"""In-process asset materialization for the CLI."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

import dagster as dg
from sqlalchemy.exc import OperationalError

from hermes_pipelines.defs import jobs
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.defs.run_history import verify_run_history
from hermes_pipelines.defs.runtime.dead_runs import acquire_run_lock
from hermes_pipelines.errors import FatalError
from hermes_pipelines.settings import Settings, load_settings


class UnknownAssetError(Exception):
    pass


@dataclass(frozen=True)
class AssetReport:
    name: str
    status: str
    detail: str


def materialize_assets(asset_names: Sequence[str] = (), force: bool = False) -> list[AssetReport]:
    """Materialize `asset_names` and their upstream assets, or all assets if it is empty.

    With `force`, the named assets reuse no cached result.
    A step failure is returned as a report, not raised.
    """
    definitions = build_definitions()
    graph = definitions.resolve_asset_graph()
    known_names = sorted(key.to_user_string() for key in graph.materializable_asset_keys)
    if unknown_names := sorted(set(asset_names) - set(known_names)):
        raise UnknownAssetError(
            f"There is no asset {unknown_names[0]}. Choose from: {', '.join(known_names)}."
        )
    selection = dg.AssetSelection.assets(*asset_names or known_names).upstream()
    run_config = jobs.build_logger_config("CRITICAL")
    if force:
        forced_nodes = (
            graph.get(dg.AssetKey(name)).assets_def.node_def for name in asset_names or known_names
        )
        run_config["ops"] = {
            node.name: {"config": {"force": True}}
            for node in forced_nodes
            if node.config_schema
            and "force" in getattr(node.config_schema.config_type, "fields", ())
        }
    settings, run_id = load_settings(), str(uuid4())
    lock_tags = acquire_run_lock(settings, run_id)
    with open_instance(settings) as instance:
        result = definitions.resolve_implicit_global_asset_job_def().execute_in_process(
            asset_selection=list(selection.resolve(graph) & graph.materializable_asset_keys),
            instance=instance,
            run_config=run_config,
            run_id=run_id,
            tags=lock_tags,
            raise_on_error=False,
        )
    return [report for event in result.all_events if (report := _build_asset_report(event))]


@contextmanager
def open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    home = ensure_dagster_home(settings)
    try:
        with dg.DagsterInstance.from_config(str(home)) as instance:
            yield instance
    except Exception as error:
        verify_run_history(settings)  # too slow for every run, and damage has many symptoms
        if not (isinstance(error, OperationalError) and isinstance(error.orig, sqlite3.Error)):
            raise
        cause = f"The run history in {home} cannot be written ({error.orig})."
        raise FatalError(f"{cause} Check whether the disk is full.") from None


def _build_asset_report(event: dg.DagsterEvent) -> AssetReport | None:
    if event.is_step_materialization or event.is_asset_observation:
        asset_event = (
            event.step_materialization_data.materialization
            if event.is_step_materialization
            else event.asset_observation_data.asset_observation
        )
        status, detail = (asset_event.metadata.get(name) for name in ("status", "detail"))
        return AssetReport(
            asset_event.asset_key.to_user_string(),
            str(status.value) if status else "done",
            str(detail.value) if detail else "",
        )
    if event.is_step_failure and (error := event.step_failure_data.error):
        while error.cause and (error.cls_name or "").startswith(("Dagster", "Retry")):
            error = error.cause
        # Dagster prefixes the message with the exception's class name.
        class_name, _, message = error.message.strip().partition(": ")
        is_expected_error = class_name.startswith(("hermes_pipelines.", "dagster."))
        return AssetReport(
            (event.step_key or "").partition(".")[0],
            "failed",
            message if is_expected_error else f"{class_name}: {message}",
        )
    return None
