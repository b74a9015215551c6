"""Record in the run history that `approve` published an output outside any run."""

from typing import Any

import dagster as dg

from hermes_pipelines.analytics import catalog
from hermes_pipelines.analytics.checks import list_checks
from hermes_pipelines.analytics.declaration import Aggregate, AggregateSpec
from hermes_pipelines.defs.assets import aggregate_metadata
from hermes_pipelines.defs.assets.review import build_published_metadata
from hermes_pipelines.defs.materialize import open_instance
from hermes_pipelines.defs.runtime.observations import build_observation
from hermes_pipelines.operations.approval import JobOutput
from hermes_pipelines.operations.state.run_results import RunResult
from hermes_pipelines.query.published_keys import HOT_QUERIES_JOB_NAME
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.published import decode_payload, get_meta_key
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


def record_approval(settings: Settings, job_name: str, output: JobOutput) -> None:
    """Report a materialization of the job's asset, or an observation if `output` withdrew it."""
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        spec = catalog.find_spec(redis, job_name)
    with open_instance(settings) as instance:
        key = _find_asset_key(instance, job_name)
        if not any(publication.data_version for publication in output.publications):
            metadata = aggregate_metadata.build_absent_metadata(spec) if spec else {}
            reason = RunResult("no input", output.summary)
            instance.report_runless_asset_event(build_observation(key, reason, metadata))
            return
        metadata = {"status": "approved", "detail": output.summary}
        metadata |= _build_output_metadata(settings, job_name, spec, output)
        instance.report_runless_asset_event(
            dg.AssetMaterialization(
                key, metadata=metadata, tags={"dagster/data_version": output.version}
            )
        )
        for check in list_checks(spec) if isinstance(spec, Aggregate) else ():
            instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(
                    key,
                    check.name,
                    passed=True,
                    metadata={"passed on version": dg.MetadataValue.text(output.version)},
                    description=f"It passed on version {output.version} before the approval.",
                )
            )


def _find_asset_key(instance: dg.DagsterInstance, job_name: str) -> dg.AssetKey:
    """Return the key on which the held output was observed, which may have a key prefix."""
    held_records = [
        record
        for key in instance.get_asset_keys()
        if key.path[-1] == job_name
        for record in instance.fetch_observations(key, limit=1).records
        if record.asset_observation
        and record.asset_observation.metadata.get("status") == dg.MetadataValue.text("held")
    ]
    newest = max(held_records, key=lambda record: record.storage_id, default=None)
    return newest.asset_key if newest and newest.asset_key else dg.AssetKey(job_name)


def _build_output_metadata(
    settings: Settings, job_name: str, spec: AggregateSpec | None, output: JobOutput
) -> dict[str, Any]:
    if spec:
        values = output.publications[0].values
        payload = decode_payload(values[spec.key], values.get(get_meta_key(spec.key)))
        return aggregate_metadata.build_result_metadata(spec, payload)
    if job_name == HOT_QUERIES_JOB_NAME:
        return {}
    return build_published_metadata(settings, job_name, output.version)
