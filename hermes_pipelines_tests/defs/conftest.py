import pytest

from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines_tests.defs.fake_daemon import FakeDaemon


@pytest.fixture(scope="session")
def definitions():
    return build_definitions()


@pytest.fixture
def daemon(definitions):
    fake_daemon = FakeDaemon(definitions)
    yield fake_daemon
    fake_daemon.instance.dispose()  # Not `with`: sensors also enter it, and Dagster cannot nest.
