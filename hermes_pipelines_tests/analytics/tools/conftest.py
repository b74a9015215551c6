import json

import pytest

from hermes_pipelines_tests.analytics.tools.harness import ToolHarness


@pytest.fixture
def tools(tmp_path):
    with ToolHarness(tmp_path) as harness:
        yield harness


@pytest.fixture(scope="package")
def real_tools(tmp_path_factory, shared_data):
    """Yield a harness with the real filings and the SEC's ticker file. Do not modify it."""
    with ToolHarness(tmp_path_factory.mktemp("real")) as harness:
        harness.load_files(shared_data / "nport", shared_data / "tickers")
        harness.refresh_database()
        yield harness


@pytest.fixture(scope="package")
def expected_funds(shared_data):
    return json.loads((shared_data / "expected" / "funds.json").read_text())
