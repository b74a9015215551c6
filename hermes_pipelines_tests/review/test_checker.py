import pytest

from hermes_pipelines.llm import LlmResponse
from hermes_pipelines.review import checker, filler
from hermes_pipelines.review.job_config import RUBRICS
from hermes_pipelines_tests.review.review_harness import make_verdict_json


def parse_response(text, is_truncated=False):
    return checker.parse_verdict(LlmResponse(text, 1, is_truncated), RUBRICS["briefing"])


@pytest.mark.parametrize(
    "response_format", ["{}", "```json\n{}\n```", "My verdict:\n```\n{}\n```\nThanks."]
)
def test_parse_verdict_accepts_bare_or_fenced_json(response_format):
    assert list(
        parse_response(response_format.format(make_verdict_json(1, 2, 3, 4, 10))).scores.values()
    ) == [1, 2, 3, 4, 10]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "PASS",
        make_verdict_json(9)[:-20],
        make_verdict_json(11),
        make_verdict_json(0),
        make_verdict_json(8.5),
        make_verdict_json(True),
        make_verdict_json(None),
        make_verdict_json(9, rubric="article"),
        '{"scores": {"accuracy": 10}, "total": 50}',
        f"```{make_verdict_json(3)}``` or ```{make_verdict_json(9)}```",
    ],
)
def test_parse_verdict_rejects_malformed_response(text):
    with pytest.raises(checker.InvalidVerdictError):
        parse_response(text)


def test_parse_verdict_rejects_truncated_response_with_valid_json():
    with pytest.raises(checker.InvalidVerdictError):
        parse_response(make_verdict_json(9), is_truncated=True)


def test_find_filler_phrases_matches_english_and_chinese():
    text = "It\u2019s worth noting that rates matter. 综上所述, 利率很重要。"
    assert filler.find_filler_phrases(text) == ["It's worth noting", "综上所述"]
    assert filler.find_filler_phrases("Rates matter. 利率很重要。") == []
