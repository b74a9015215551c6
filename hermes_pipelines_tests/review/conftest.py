import pytest

from hermes_pipelines_tests.fake_llm_server import run_fake_llm_server
from hermes_pipelines_tests.review.review_harness import ReviewHarness


@pytest.fixture
def llm_server(monkeypatch):
    """Run a fake LLM server with scripted Maker and Checker responses."""
    with run_fake_llm_server() as server:
        for name, value in server.build_environment().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def harness(pipeline, redis):
    return ReviewHarness(pipeline, redis)
