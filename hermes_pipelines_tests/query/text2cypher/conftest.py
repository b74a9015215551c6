import shutil

import pytest

from hermes_pipelines.client import Client
from hermes_pipelines.query.questions import evaluation
from hermes_pipelines_tests.fake_llm_server import run_fake_llm_server
from hermes_pipelines_tests.query.text2cypher.helpers import configure_llm


@pytest.fixture(scope="package")
def evaluation_settings():
    with evaluation.create_evaluation_environment() as settings:
        yield settings


@pytest.fixture(scope="package")
def evaluation_client(evaluation_settings):
    with Client(evaluation_settings) as client:
        yield client


@pytest.fixture(scope="package")
def shared_llm_server():
    with run_fake_llm_server() as llm_server:
        yield llm_server


@pytest.fixture
def llm_server(shared_llm_server):
    yield shared_llm_server
    shared_llm_server.requests.clear()
    shared_llm_server._reply_queues.clear()


@pytest.fixture(scope="module")
def shared_llm_client(shared_client, shared_llm_server):
    with Client(configure_llm(shared_client.settings, shared_llm_server)) as client:
        yield client


@pytest.fixture
def llm_client(client, shared_llm_client, llm_server):
    """Return a client like `client`, with the fake LLM server and no saved translations."""
    shutil.rmtree(client.settings.data_dir / "questions", ignore_errors=True)
    return shared_llm_client
