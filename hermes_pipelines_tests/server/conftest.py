"""Share one server, with two small funds, among the tests of all protocols."""

import pytest

from hermes_pipelines.analytics.projections import documents, graph
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.pipeline_harness import (
    FILING_AGGREGATES,
    PipelineHarness,
    build_holding,
)
from hermes_pipelines_tests.server.server_process import start_server


@pytest.fixture(scope="package")
def published_settings(tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    settings = load_settings({"HERMES_DATA_DIR": str(directory / "data")})
    pipeline = PipelineHarness(settings, directory / "files")
    pipeline.load_files(
        pipeline.write_filing(build_holding(100.25), build_holding(40, "DBT"), fund=1),
        pipeline.write_filing(build_holding(200), fund=2),
    )
    try:
        for name in FILING_AGGREGATES:
            pipeline.refresh_aggregate(name)
        graph.refresh_graph(settings)
        documents.refresh_documents(settings)
        yield settings
    finally:
        embedded_redis.stop_server(settings.ensure_directory("redis"))


@pytest.fixture(scope="package")
def shared_server(published_settings):
    with start_server(published_settings) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.drain_inbox()
    log_offset = len(shared_server.read_log())
    yield shared_server
    assert "Exception in ASGI application" not in shared_server.read_log()[log_offset:]
    assert (
        shared_server.token not in shared_server.read_log()
        and shared_server.read_token not in shared_server.read_log()
    )


@pytest.fixture
def server_redis(published_settings):
    with connect_redis(published_settings) as redis:
        yield redis


@pytest.fixture
def anyio_backend():
    return "asyncio"
