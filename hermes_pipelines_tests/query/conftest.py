import shutil
from typing import NamedTuple

import pytest

from hermes_pipelines.analytics.projections import documents, graph
from hermes_pipelines.client import Client
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines_tests.pipeline_harness import PipelineHarness, build_holding
from hermes_pipelines_tests.query import helpers


class BuiltDatasets(NamedTuple):
    old: Settings
    """One fund, with positions worth 10, 20 and 30."""
    new: Settings
    """The same plus a second fund, with one position worth 40."""


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    directory = tmp_path_factory.mktemp("states")
    old, new = (Settings(data_dir=directory / name) for name in BuiltDatasets._fields)
    pipeline = PipelineHarness(new, directory / "files")
    pipeline.load_filing(build_holding(10, invCountry="JP"), build_holding(20), build_holding(30))
    assert graph.refresh_graph(new).status == documents.refresh_documents(new).status == "published"
    embedded_redis.stop_server(new.ensure_directory("redis"))
    shutil.copytree(new.data_dir, old.data_dir, ignore=shutil.ignore_patterns("redis"))
    pipeline.load_filing(build_holding(40), fund=2)
    assert graph.refresh_graph(new).status == "published"
    embedded_redis.stop_server(new.ensure_directory("redis"))
    return BuiltDatasets(old, new)


@pytest.fixture(scope="module")
def shared_client(datasets, tmp_path_factory):
    settings = Settings(data_dir=tmp_path_factory.mktemp("client"))
    shutil.copytree(datasets.old.data_dir, settings.data_dir, dirs_exist_ok=True)
    with Client(settings) as client:
        yield client
    embedded_redis.stop_server(settings.ensure_directory("redis"))


@pytest.fixture
def client(shared_client, datasets):
    """Return a client on the old data and an empty Redis. Its workers are reused across tests."""
    shared_client.redis.flushall()
    helpers.install_graph(shared_client.settings, datasets.old)
    return shared_client


@pytest.fixture
def make_client(client):
    """Return a factory of clients on the same data, with settings overrides."""
    clients = []

    def create_client(**overrides):
        clients.append(Client(helpers.override_settings(client.settings, **overrides)))
        return clients[-1]

    yield create_client
    for created_client in clients:
        created_client.close()


@pytest.fixture
def make_warm_client(make_client):
    """Return a factory that gives a client with settings overrides, and its one warm worker."""

    def create_warm_client(**overrides):
        existing_workers = helpers.list_workers()
        client = make_client(**overrides)
        assert client.submit(helpers.make_uncached_task()).result().ok
        [worker] = set(helpers.list_workers()) - set(existing_workers)
        return client, worker

    return create_warm_client
