"""Run the real review graph on seeded aggregates, and read its outputs."""

import json

import dagster as dg

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.defs.assets import review
from hermes_pipelines.defs.assets.user_jobs import add_user_jobs
from hermes_pipelines.defs.io_managers import build_io_managers
from hermes_pipelines.defs.namespace import AssetNamespace
from hermes_pipelines.defs.resources import build_default_resources
from hermes_pipelines.review.job_config import RUBRICS
from hermes_pipelines.settings import load_settings_lenient, read_environment
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.review import market_data

BRIEFING = "market_briefing"
_SILENT_RUN_CONFIG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def make_verdict_json(*scores, feedback="", rubric="briefing", **extra_fields):
    scores_by_dimension = dict(
        zip(RUBRICS[rubric], scores * 5 if len(scores) == 1 else scores, strict=True)
    )
    return json.dumps({"scores": scores_by_dimension, "feedback": feedback, **extra_fields})


def build_review_definitions():
    built_in = dg.Definitions(
        [review.build_briefing_asset(AssetNamespace())],
        resources=build_default_resources() | build_io_managers({}),
    )
    return add_user_jobs(
        built_in,
        load_settings_lenient(read_environment())[0],
        AssetNamespace(),
        discover_aggregates(),
    )


class ReviewHarness:
    def __init__(self, pipeline, redis):
        self.pipeline, self.redis, self.data_dir = pipeline, redis, pipeline.settings.data_dir

    def seed_aggregates(self, pe=21.75):
        """Publish only the valuations aggregate, so that F1 is the world P/E."""
        if not (self.data_dir / "raw").exists():
            self.pipeline.load_filing(build_holding(1))
        valuations = next(
            payload
            for payload in market_data.make_payloads()
            if payload.name == "world_pe_aggregation"
        )
        valuations.rows[0]["pe"] = pe
        document = {**vars(valuations), **valuations.extras}
        self.redis.set(
            discover_aggregates()[valuations.name].key, json.dumps(document, default=str)
        )

    def write_job_file(self, text, name="digest.yaml"):
        (self.pipeline.settings.ensure_directory("jobs") / name).write_text(text, encoding="utf-8")

    def run_job(self, job_name=BRIEFING, **tags):
        """Return the asset's metadata, or the failure. `self.result` has the full run result."""
        asset_job = build_review_definitions().resolve_implicit_global_asset_job_def()
        self.result = asset_job.execute_in_process(
            asset_selection=[dg.AssetKey(job_name)],
            raise_on_error=False,
            run_config=_SILENT_RUN_CONFIG,
            tags=tags,
        )
        if failures := self.result.get_step_failure_events():
            error = failures[0].step_failure_data.error
            while error.cause:
                error = error.cause
            return {"status": "failed", "detail": error.message}
        [asset_event] = [
            event.materialization for event in self.result.get_asset_materialization_events()
        ] + [
            event.asset_observation_data.asset_observation
            for event in self.result.get_asset_observation_events()
        ]
        return {name: value.value for name, value in asset_event.metadata.items()}

    def list_step_names(self, event_type="STEP_SUCCESS"):
        events = (event for event in self.result.all_events if event.event_type_value == event_type)
        return [event.step_key.rpartition(".")[2] for event in events]

    def read_published(self, key="briefing:latest"):
        return json.loads(self.redis.get(key) or "null")

    def get_report_path(self, name, job_name=BRIEFING):
        return self.data_dir / "reports" / job_name / name

    def list_notifications(self, kind, job_name=BRIEFING):
        paths = (self.data_dir / "notifications" / "archive").glob(f"{job_name}.*.json")
        messages = sorted(
            (json.loads(path.read_text()) for path in paths), key=lambda message: message["at"]
        )
        return [message for message in messages if message["kind"] == kind]
