"""Check that the run history of each release opens, although its `dagster.yaml` is outdated."""

import tarfile
from pathlib import Path

import dagster as dg
import pytest

from hermes_pipelines_tests.cli_processes import open_dagster_instance
from hermes_pipelines_tests.releases.make_history import ASSET_NAME

ARCHIVES = sorted(Path(__file__).parent.glob("*-history.tar.xz"))


@pytest.mark.parametrize("archive_path", ARCHIVES, ids=lambda path: path.name)
def test_instance_opens_and_extends_released_run_history(settings, archive_path):
    with tarfile.open(archive_path) as archive:
        archive.extractall(settings.ensure_directory(), filter="data")

    with open_dagster_instance(settings) as instance:
        [run] = instance.get_runs()
        assert run.is_success
        event = instance.get_latest_materialization_event(dg.AssetKey(ASSET_NAME))
        assert event.run_id == run.run_id
        dg.materialize([dg.asset(name="later")(lambda: None)], instance=instance)
        assert instance.get_runs_count() == 2
