"""Isolate every test in its own data directory, without the developer's settings."""

import os
from pathlib import Path

import hypothesis
import msgspec
import pytest

from hermes_pipelines.settings import SAMPLE_MARKER, Settings, load_settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.pipeline_harness import PipelineHarness
from hermes_pipelines_tests.servers import run_redis_server

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def developer_environment(tmp_path_factory):
    """Clear all settings and yield the original environment, for tests on external servers."""
    original_environment = dict(os.environ)
    with pytest.MonkeyPatch.context() as patch:
        for name in [field.encode_name for field in msgspec.structs.fields(Settings)]:
            patch.delenv(name, raising=False)
        patch.delenv("DAGSTER_HOME", raising=False)
        patch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
        patch.setenv("HERMES_DATA_DIR", str(tmp_path_factory.mktemp("unused")))
        patch.chdir(tmp_path_factory.mktemp("cwd"))  # avoid any .env file
        yield original_environment


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    directory = tmp_path / "data"
    monkeypatch.setenv("HERMES_DATA_DIR", str(directory))
    yield directory
    for socket_path in tmp_path.rglob("redis.sock"):
        embedded_redis.stop_server(socket_path.parent)


@pytest.fixture
def settings(data_dir):
    return load_settings()


@pytest.fixture
def sample_settings(settings):
    """Return settings for a sample data directory, the only kind that accepts generated files."""
    (settings.ensure_directory() / SAMPLE_MARKER).touch()
    return settings


@pytest.fixture
def pipeline(settings, tmp_path):
    return PipelineHarness(settings, tmp_path / "files")


@pytest.fixture
def redis(settings):
    with connect_redis(settings) as client:
        yield client


@pytest.fixture
def redis_url(tmp_path):
    """Yield the URL of a password-protected Redis server on a TCP port."""
    with run_redis_server(tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real files in ../shared/data are absent")
    return SHARED_DATA
