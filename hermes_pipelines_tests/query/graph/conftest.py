import pytest

from hermes_pipelines.query.graph.reader import GraphReader
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.bolt_server import run_bolt_server
from hermes_pipelines_tests.query.graph import portfolio


@pytest.fixture(scope="package")
def portfolio_settings(tmp_path_factory):
    directory = tmp_path_factory.mktemp("portfolio")
    settings = load_settings({"HERMES_DATA_DIR": str(directory / "data")})
    portfolio.write_embedded_graph(settings, directory)
    return settings


@pytest.fixture(scope="package")
def embedded_reader(portfolio_settings):
    reader = GraphReader(portfolio_settings)
    yield reader
    reader.close()


@pytest.fixture(scope="package")
def bolt(tmp_path_factory):
    with run_bolt_server(tmp_path_factory.mktemp("bolt")) as server:
        yield server


@pytest.fixture(scope="package")
def bolt_reader(bolt, portfolio_settings):
    settings = bolt.build_settings(portfolio_settings)
    portfolio.write_to_server(settings)
    reader = GraphReader(settings)
    yield reader
    reader.close()


@pytest.fixture(params=["embedded", pytest.param("bolt", marks=pytest.mark.extended)])
def reader(request):
    """Return a reader of the test portfolio, once for each engine."""
    return request.getfixturevalue(f"{request.param}_reader")
