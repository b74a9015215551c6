import pytest

from hermes_pipelines.operations.monitoring import agent_state


@pytest.fixture
def no_redis(monkeypatch):
    """Disable agent state updates, so that a test that publishes nothing starts no Redis server."""
    monkeypatch.setattr(agent_state, "update_agent_state", lambda *_, **__: None)
