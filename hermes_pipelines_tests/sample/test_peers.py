"""Test that the benchmark baselines do the full work on a generated quarter."""

import json
import zipfile

from benchmarks.peers import arrow_baseline, pandas_quarter
from benchmarks.peers.tables import TABLES
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.oracle.bulk_files import read_table
from hermes_pipelines_tests.oracle.tolerance import approximate_rows


def test_pandas_baseline_matches_reference(zip_paths, tmp_path, redis):
    pandas_quarter.run_pipeline(zip_paths[-1], tmp_path / "holdings.parquet", redis)
    for name, expected in oracle.compute_aggregates(zip_paths[-1:]).items():
        published = json.loads(redis.get(pandas_quarter.KEY_PREFIX + name))
        assert published == approximate_rows(expected)


def test_arrow_baseline_parses_every_row(zip_paths):
    with zipfile.ZipFile(zip_paths[-1]) as archive:
        for table in TABLES:
            assert arrow_baseline.count_rows(archive, table) == len(
                read_table(zip_paths[-1], table)
            )
