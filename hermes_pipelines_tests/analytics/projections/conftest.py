import pytest

from hermes_pipelines_tests.analytics.projections.graph_harness import GraphHarness
from hermes_pipelines_tests.bolt_server import bolt  # noqa: F401

ENGINES = ["embedded", pytest.param("bolt", marks=pytest.mark.extended)]


def build_engine_settings(request, settings):
    if request.param == "embedded":
        return settings
    return request.getfixturevalue("bolt").build_settings(settings)


@pytest.fixture(params=ENGINES)
def graph(request, settings, tmp_path):
    return GraphHarness(build_engine_settings(request, settings), tmp_path / "files")
