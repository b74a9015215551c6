"""The definitions as a host project uses them: merged, extended and with overridden resources."""

from dataclasses import replace
from datetime import date

import dagster as dg
import pandas as pd
import pytest
from click.testing import CliRunner

from hermes_pipelines.analytics import catalog, publishing
from hermes_pipelines.analytics.declaration import AggregateCheck
from hermes_pipelines.analytics.projections.graph import refresh_graph
from hermes_pipelines.cli.commands import approve, show
from hermes_pipelines.client import Client
from hermes_pipelines.defs import build_definitions
from hermes_pipelines.defs.materialize import materialize_assets, open_instance
from hermes_pipelines.defs.resources import LakeResource, RedisResource, load_resource_settings
from hermes_pipelines.defs.sensors import get_trigger_jobs
from hermes_pipelines.errors import FatalError
from hermes_pipelines.operations import approval
from hermes_pipelines.review.facts.declared import build_declared_facts
from hermes_pipelines.review.inputs import collect_inputs
from hermes_pipelines.review.job_loader import load_job_config
from hermes_pipelines.schemas import Column, Payload, Table
from hermes_pipelines_tests.operations.helpers import edit_state, read_record
from hermes_pipelines_tests.pipeline_harness import build_holding

TREND = catalog.discover_aggregates()["asset_holdings_trend"]
TEAM_TREND = replace(TREND, name="team_trend", key="team:trend")


def execute_assets(definitions, *names, **options):
    return definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        asset_selection=[dg.AssetKey.from_user_string(name) for name in names], **options
    )


def test_build_definitions_merges_with_clashing_names_and_partitions():
    @dg.asset(group_name="lake", partitions_def=dg.DailyPartitionsDefinition("2025-01-01"))
    def holdings(): ...

    @dg.asset(group_name="aggregates", deps=[["hermes", "holdings"]])
    def ingest(): ...

    host = dg.Definitions([holdings, ingest], executor=dg.multiprocess_executor)
    repository = dg.Definitions.merge(
        build_definitions(key_prefix="hermes"), host
    ).get_repository_def()
    repository.load_all_definitions()
    for job in repository.get_all_jobs():
        if not job.name.startswith("__"):
            assert {key.path[0] for key in job.asset_layer.executable_asset_keys} == {"hermes"}
            assert job.executor_def.name == "hermes"
    assert get_trigger_jobs(repository)["holdings"] == {dg.AssetKey(["hermes", "holdings"])}


def test_resource_rejects_unknown_field():
    with pytest.raises(ValueError, match="redis_url"):
        RedisResource(redis_url="redis://127.0.0.1:1")


def test_build_definitions_rejects_unknown_resource_key():
    with pytest.raises(FatalError, match=r"no resource 'redis'.*hermes_redis"):
        build_definitions({"redis": RedisResource(url="redis://127.0.0.1:1")})


@pytest.mark.parametrize("name", ["cycle", "ingest"])
def test_build_definitions_rejects_aggregate_named_like_job(name):
    with pytest.raises(FatalError, match=name):
        build_definitions(aggregates=[replace(TEAM_TREND, name=name)])


def test_load_resource_settings_rejects_store_override_for_sample_data(sample_settings):
    with dg.build_resources({"hermes_redis": RedisResource(url="redis://127.0.0.1:1")}) as built:
        settings, error = load_resource_settings(built)
    assert settings.redis_url is None and "REDIS_URL" in str(error)


def test_io_manager_loads_frame_and_payload_from_overridden_lake(pipeline, monkeypatch, tmp_path):
    pipeline.load_filing(build_holding(4), build_holding(6))
    monkeypatch.setenv("HERMES_DATA_DIR", str(tmp_path / "unused"))
    monkeypatch.setenv("TEAM_DIRECTORY", str(pipeline.settings.data_dir))
    frames = []

    @dg.asset
    def report(team_trend: pd.DataFrame) -> None:
        frames.append(team_trend)

    lake = LakeResource(data_directory=dg.EnvVar("TEAM_DIRECTORY"))
    definitions = dg.Definitions.merge(
        build_definitions({"hermes_lake": lake}, [TEAM_TREND]), dg.Definitions([report])
    )
    result = execute_assets(definitions, "team_trend", "report")
    assert frames[0][["positions", "market_value_usd"]].to_numpy().tolist() == [[2, 10]]
    assert (frames[0]["positions"].dtype, frames[0]["complete"].dtype) == ("int64", "bool")
    assert definitions.load_asset_value("team_trend", python_type=Payload).name == "team_trend"
    checks = {check.check_name: check for check in result.get_asset_check_evaluations()}
    assert checks["reconciles_with_source"].metadata["market_value_usd, source"].value == 10
    assert not (tmp_path / "unused").exists()


def test_aggregate_without_input_skips_host_asset(settings):
    @dg.asset
    def report(asset_holdings_trend: pd.DataFrame) -> None: ...

    definitions = dg.Definitions.merge(build_definitions(), dg.Definitions([report]))
    result = execute_assets(definitions, TREND.name, "report")
    assert result.success and not result.get_asset_materialization_events()


def test_briefing_runs_when_host_asset_reads_aggregate_without_input(pipeline):
    letter_inputs = []

    @dg.asset
    def report(world_pe_aggregation: pd.DataFrame) -> None: ...

    @dg.asset
    def letter(world_pe_aggregation: pd.DataFrame | None, market_briefing: Payload | None):
        letter_inputs.append((world_pe_aggregation, market_briefing.name))

    pipeline.load_filing(build_holding(4))
    definitions = dg.Definitions.merge(build_definitions(), dg.Definitions([report, letter]))
    names = (TREND.name, "world_pe_aggregation", "report", "market_briefing", "letter")
    result = execute_assets(definitions, *names, raise_on_error=False)
    assert letter_inputs == [(None, "market_briefing")]
    assert definitions.load_asset_value("market_briefing").extras["written_by"] == "template"
    [failure] = result.get_step_failure_events()
    assert failure.step_key == "report"
    assert failure.step_failure_data.error.cause.cls_name == "NotPublished"


def test_io_manager_loads_date_beyond_nanosecond_range(pipeline):
    table = Table("rows", "one row per bond", (Column("maturity", "date", "Maturity date"),))
    aggregate = replace(
        TEAM_TREND,
        rows=table,
        extra_tables=(),
        facts=(),
        checks=(),
        compute=lambda _: {"rows": [{"maturity": date(9999, 12, 31)}, {"maturity": None}]},
    )
    pipeline.load_filing(build_holding(4))
    publishing.refresh_aggregate(aggregate, pipeline.settings)
    frame = build_definitions(aggregates=[aggregate]).load_asset_value(aggregate.name)
    assert frame["maturity"][0].year == 9999 and pd.isna(frame["maturity"][1])


def test_check_without_compared_totals_shows_row_count(pipeline):
    pipeline.load_filing(build_holding(4), build_holding(6, "DBT"))
    aggregate = replace(TEAM_TREND, checks=(AggregateCheck("custom", "", lambda *_: []),))
    totals = publishing.refresh_aggregate(aggregate, pipeline.settings).totals
    assert totals["custom"] == {"rows in result": 2}
    assert totals["matches_schema"] == {"rows checked": 4}  # `rows` and `current`


def test_discover_aggregates_loads_entry_point_of_installed_package(tmp_path, monkeypatch):
    (metadata_directory := tmp_path / "team-1.0.dist-info").mkdir()
    (metadata_directory / "METADATA").write_text("Name: team\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(
        f"[hermes_pipelines.aggregates]\nteam_trend = {__name__}:TEAM_TREND\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    catalog.discover_aggregates.cache_clear()
    try:
        repository = build_definitions().get_repository_def()
    finally:
        catalog.discover_aggregates.cache_clear()
    assert "team_trend" in get_trigger_jobs(repository)
    assert (
        dg.AssetKey("team_trend")
        in repository.get_job("cycle_2_aggregates").asset_layer.executable_asset_keys
    )


def test_materialize_assets_with_force_holds_new_briefing_for_approval(pipeline, redis):
    pipeline.load_filing(build_holding(4))
    pipeline.refresh_aggregate(TREND.name)
    definitions, name = build_definitions(), "market_briefing"
    execute_assets(definitions, name)
    first_value = redis.get("briefing:latest")
    approval.set_autonomy_level(pipeline.settings, name, "L2")
    assert materialize_assets([name], force=True)[-1].status == "held"
    execute_assets(definitions, name)
    assert redis.get("briefing:latest") == first_value
    approval.approve_output(pipeline.settings, name)
    approved_value = redis.get("briefing:latest")
    execute_assets(definitions, name)
    assert redis.get("briefing:latest") == approved_value != first_value


def test_published_declaration_makes_aggregate_known_without_its_code(pipeline, redis):
    pipeline.load_filing(build_holding(4))
    publishing.refresh_aggregate(TEAM_TREND, pipeline.settings)
    with Client() as client:
        payload = client.aggregate("team_trend")
        assert client.published()["team_trend"] == "team:trend"
    assert payload.rows[0]["market_value_usd"] == 4
    assert "market_value_usd" in CliRunner().invoke(show.command, ["team_trend", "--csv"]).output
    [fact] = build_declared_facts(catalog.find_spec(redis, "team_trend"), payload, "en")
    assert "1 of 1 rows" in fact.text


@pytest.mark.parametrize("fields", [{"name": TREND.name}, {"key": TREND.key}, {"key": "hermes:x"}])
def test_merge_aggregates_rejects_used_name_or_key(fields):
    with pytest.raises(FatalError):
        catalog.merge_aggregates(catalog.discover_aggregates(), [replace(TEAM_TREND, **fields)])


def test_materialize_assets_with_force_recomputes_cached_periods(pipeline):
    pipeline.load_filing(build_holding(4))
    pipeline.refresh_aggregate(TREND.name)
    report = materialize_assets([TREND.name], force=True)[-1]
    assert (report.status, "reused 0" in report.detail) == ("published", True)


def test_materialize_assets_with_force_rebuilds_unchanged_graph(pipeline):
    pipeline.load_filing(build_holding(4))
    refresh_graph(pipeline.settings)
    assert materialize_assets(["holdings_graph"], force=True)[-1].status == "published"
    assert refresh_graph(pipeline.settings).status == "unchanged"


def test_approve_records_materialization_of_held_result(pipeline):
    pipeline.load_filing(build_holding(4))
    approval.set_autonomy_level(pipeline.settings, TREND.name, "L2")
    assert materialize_assets([TREND.name])[-1].status == "held"
    CliRunner().invoke(approve.command, [TREND.name], catch_exceptions=False)
    with open_instance(pipeline.settings) as instance:
        [record] = instance.fetch_materializations(dg.AssetKey(TREND.name), limit=5).records
    metadata = record.asset_materialization.metadata
    assert (metadata["status"].value, metadata["dagster/row_count"].value) == ("approved", 1)


def test_paused_aggregate_is_observed_and_briefing_runs_on_served_value(pipeline):
    pipeline.load_filing(build_holding(4))
    pipeline.refresh_aggregate(TREND.name)
    read_record(pipeline.settings, TREND.name)
    edit_state(pipeline.settings, "idle", "paused", TREND.name)
    result = execute_assets(build_definitions(), TREND.name, "market_briefing")
    [observation] = result.asset_observations_for_node(TREND.name)
    assert observation.metadata["status"].value == "paused"
    assert observation.metadata["preview shows"].value == "1 of 1 rows"
    assert not result.get_asset_check_evaluations()
    materialized_keys = [event.asset_key for event in result.get_asset_materialization_events()]
    assert materialized_keys == [dg.AssetKey("market_briefing")]


def test_maker_job_reads_aggregate_that_another_process_published(pipeline, redis):
    pipeline.load_filing(build_holding(4))
    publishing.refresh_aggregate(TEAM_TREND, pipeline.settings)
    path = pipeline.settings.ensure_directory("jobs") / "digest.yaml"
    path.write_text("prompt: Summarize it.\ninputs: [team_trend]\n")
    job = load_job_config(path, catalog.list_specs(redis))
    review = collect_inputs(job, pipeline.settings, redis, None)
    assert [fact.source for fact in review.registry.facts.values()] == ["team_trend"]
    assert list(review.charts) == ["team_trend"]
