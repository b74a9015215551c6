"""The metadata that every aggregate displays in the Dagster UI."""

import os
import shutil
import signal
import subprocess
import sys
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import dagster as dg
import pytest

from hermes_pipelines.analytics import staging
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.defs.assets import aggregate_metadata
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.defs.materialize import materialize_assets
from hermes_pipelines.ingest import loader
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import SAMPLE_MARKER, load_settings
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.published import decode_payload
from hermes_pipelines_tests.servers import find_free_port, is_listening, wait_until

SAMPLE = SampleGenerator(quarter_count=2, mean_positions=40)
parametrize_aggregates = pytest.mark.parametrize(
    "aggregate", discover_aggregates().values(), ids=discover_aggregates()
)


@pytest.fixture(scope="module")
def asset_graph():
    return build_definitions().resolve_asset_graph()


@pytest.fixture(scope="module")
def loaded_settings(tmp_path_factory):
    directory = tmp_path_factory.mktemp("analyst")
    (directory / SAMPLE_MARKER).touch()
    settings = load_settings({"HERMES_DATA_DIR": str(directory)})
    loader.load_files(SAMPLE.write_all(directory / "files"), settings)
    return settings


def get_columns(node):
    return {column.name: column for column in node.metadata["dagster/column_schema"].columns}


def trace_source_assets(asset_graph, key, column):
    """Return the source assets of `column`, asserting that every lineage edge is valid."""
    node = asset_graph.get(key)
    assert column in get_columns(node)
    if not node.parent_keys:
        return {key.to_user_string()}
    dependencies = node.metadata["dagster/column_lineage"].deps_by_column[column]
    assert {dependency.asset_key for dependency in dependencies} <= node.parent_keys
    return set().union(
        *(
            trace_source_assets(asset_graph, dependency.asset_key, dependency.column_name)
            for dependency in dependencies
        )
    )


def test_every_asset_has_description_and_group(asset_graph):
    for node in asset_graph.asset_nodes:
        assert node.description and node.group_name != "default", node.key
    assert {
        asset_graph.get(key).group_name for key in asset_graph.toposorted_asset_keys_by_level[0]
    } == {"sources"}


@parametrize_aggregates
def test_definition_has_grain_key_columns_checks_and_freshness(asset_graph, aggregate):
    node = asset_graph.get(dg.AssetKey(aggregate.name))
    assert "**Grain:** one row " in node.description
    assert f"`{aggregate.key}`" in node.description
    assert "redis" in node.kinds
    assert list(get_columns(node)) == aggregate.rows.column_names
    assert all(column.description.split("\n")[0] for column in get_columns(node).values())
    assert len(node.check_keys) >= 2
    assert node.freshness_policy


@parametrize_aggregates
def test_column_lineage_reaches_source_fields(asset_graph, aggregate):
    key = dg.AssetKey(aggregate.name)
    all_sources = set()
    for name, column in get_columns(asset_graph.get(key)).items():
        sources = trace_source_assets(asset_graph, key, name)
        assert sources and ("← N-PORT: " in column.description) == ("nport" in sources)
        all_sources |= sources
    assert ("nport" in all_sources) == ("holdings" in aggregate.inputs)


@parametrize_aggregates
def test_result_metadata_has_chart_preview_and_row_count(loaded_settings, aggregate):
    document = staging.stage_aggregate(
        staging.plan_aggregate(aggregate, read_snapshot(loaded_settings), loaded_settings)
    ).document
    payload = decode_payload(*staging.encode_payload(aggregate, document))
    metadata = aggregate_metadata.build_result_metadata(aggregate, payload)
    assert metadata["dagster/row_count"] == len(document["rows"]) > 0
    assert set(metadata["preview"].records[0].data) == set(aggregate.rows.column_names)
    assert metadata["preview shows"] == f"{min(len(payload.rows), 8)} of {len(payload.rows)} rows"
    chart = ElementTree.fromstring(b64decode(metadata["chart"].value.split("base64,")[1][:-1]))
    assert chart.find(".//{*}text").text.endswith("(sample data)")
    assert chart.findall("{*}path[@fill]")
    assert len(str(metadata)) < 30_000  # each run stores a copy


@contextmanager
def run_webserver(settings):
    port = find_free_port()
    executable = Path(sys.executable).with_name("dagster-webserver")
    command = [executable, "-h", "127.0.0.1", "-p", str(port), "-m", "hermes_pipelines.definitions"]
    variables = os.environ | {"DAGSTER_HOME": str(ensure_dagster_home(settings))}
    with subprocess.Popen(command, env=variables, start_new_session=True) as server:
        try:
            wait_until(lambda: is_listening(port), 120)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGTERM)


@pytest.mark.extended
def test_ui_orders_groups_left_to_right_and_renders_charts(sample_settings, tmp_path):
    from playwright.sync_api import sync_playwright

    loader.load_files(SAMPLE.write_all(tmp_path / "files"), sample_settings)
    assert "failed" not in [
        report.status for report in materialize_assets(list(discover_aggregates()))
    ]
    with run_webserver(sample_settings) as base_url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(base_url=base_url, viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(60_000)

        page.goto("/asset-groups/")
        groups = [
            page.locator("foreignObject").get_by_text(name, exact=True)
            for name in ("sources", "lake", "models", "aggregates")
        ]
        groups[-1].wait_for()
        x_positions = [group.bounding_box()["x"] for group in groups]
        assert x_positions == sorted(set(x_positions))

        for aggregate in discover_aggregates().values():
            page.goto(f"/assets/{aggregate.name}")
            for text in (aggregate.rows.grain, aggregate.key, "Row count", "Fails if more than"):
                page.get_by_text(text).first.wait_for()
            page.get_by_text("← ").first.wait_for()
            page.get_by_role("cell", name="preview", exact=True).wait_for()
            page.get_by_text("[Show Markdown]").click()
            image = page.get_by_role("img", name=aggregate.chart.title)
            assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 760
