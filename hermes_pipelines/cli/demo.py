"""The demo: generate sample data, load it, materialize all assets and print the results."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.cli.output import print_asset_reports, print_load_reports, print_summary
from hermes_pipelines.defs.materialize import materialize_assets
from hermes_pipelines.ingest.loader import load_files, unload_sources
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import Settings, create_demo_settings, get_variable_name
from hermes_pipelines.stores import embedded_redis, published
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.redis_connection import connect_redis

_DATA_DIR_VARIABLE = get_variable_name("data_dir")


@contextmanager
def open_demo_environment() -> Iterator[Settings]:
    settings = create_demo_settings()
    # From here on, this process and its children use only the demo's data directory.
    os.environ[_DATA_DIR_VARIABLE] = str(settings.data_dir)
    started_redis = embedded_redis.start_server(settings.ensure_directory("redis"))
    try:
        yield settings
    finally:
        if started_redis:
            embedded_redis.stop_server(settings.ensure_directory("redis"))


def run_demo(settings: Settings) -> bool:
    """Run the demo and return whether it succeeded."""
    if not (_load_sample(settings) and print_asset_reports(materialize_assets())):
        return False
    _print_summaries(settings)
    directory = shlex.quote(str(settings.data_dir))
    click.echo(
        f"\nFor more detail: {_DATA_DIR_VARIABLE}={directory} hermes-pipelines show "
        "notional_aggregation"
    )
    return True


def _load_sample(settings: Settings) -> bool:
    click.echo(f"Generating sample filings and market data for {settings.data_dir}")
    with tempfile.TemporaryDirectory() as directory:
        paths = SampleGenerator(part_count=3).write_all(Path(directory))
        reports = load_files(paths, settings, replace_tied=True)
    expected_ids = {report.source.id for report in reports if report.source}
    # e.g. from an earlier release
    for stale_id in read_snapshot(settings).manifest.sources.keys() - expected_ids:
        unload_sources(stale_id, settings)
    click.echo(f"Loaded {len(expected_ids)} files.")
    return print_load_reports([report for report in reports if report.problems])


def _print_summaries(settings: Settings) -> None:
    with connect_redis(settings) as redis:
        for aggregate in discover_aggregates().values():
            click.echo()
            payload = published.decode_payload(
                *published.read_published_value(redis, aggregate.key)
            )
            print_summary(aggregate, payload)
