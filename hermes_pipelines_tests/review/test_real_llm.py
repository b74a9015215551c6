"""Test the protocol against a real LLM server. The quality of its output is not tested."""

import asyncio

import pytest

from hermes_pipelines import llm
from hermes_pipelines.review import checker, inputs, maker
from hermes_pipelines.review.job_config import MARKET_BRIEFING
from hermes_pipelines.review.state import ReviewRound
from hermes_pipelines.settings import load_settings

pytestmark = [pytest.mark.extended, pytest.mark.real_model]


@pytest.fixture(autouse=True)
def real_llm(developer_environment, monkeypatch):
    if not (url := developer_environment.get("HERMES_TEST_MODEL_URL")):
        pytest.skip("HERMES_TEST_MODEL_URL is not set to a Chat Completions server")
    monkeypatch.setattr(maker, "MAX_RESPONSE_TOKENS", 500)  # A small LLM may never stop.
    monkeypatch.setenv("HERMES_MAKER_BASE_URL", url)
    model_name = developer_environment.get("HERMES_TEST_MODEL", "local")
    monkeypatch.setenv("HERMES_MAKER_MODEL", f"openai:{model_name}")


def test_real_maker_draft_is_published_or_escalated(harness):
    harness.seed_aggregates()
    metadata = harness.run_job()
    print(metadata["status"], metadata["detail"])
    if metadata["status"] == "published":
        assert metadata["total"] >= 40
        assert metadata["tokens"] > 0
    else:
        assert "The last published output is retained" in metadata["detail"]
        assert harness.read_published() is None
        assert any(alert["attachments"] for alert in harness.list_notifications("alert"))


def test_real_checker_returns_verdict_matching_schema(harness):
    harness.seed_aggregates()
    settings = load_settings()
    review = inputs.collect_inputs(MARKET_BRIEFING, settings, harness.redis, None)
    review.rounds.append(ReviewRound(draft="Shares are dear: {F1}."))
    scores = asyncio.run(
        checker.score_draft(review, llm.resolve_endpoint(settings, "checker"))
    ).scores
    print(scores)
    assert list(scores) == list(MARKET_BRIEFING.dimensions)
    assert review.tokens > 0
