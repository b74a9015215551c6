import json

import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.llm import LlmResponse
from hermes_pipelines.query.text2cypher.reply_parser import TranslationError, extract_cypher

CYPHER = "MATCH (f:Fund)\nRETURN f.name AS fund\nORDER BY fund LIMIT 5"
OTHER_CYPHER = "MATCH (f:Fund) RETURN count(f) AS funds"


def parse_reply(text, is_truncated=False):
    return extract_cypher(LlmResponse(text, 0, is_truncated))


@pytest.mark.parametrize(
    "text",
    [
        CYPHER,
        f"{CYPHER};\n",
        f"```cypher\n{CYPHER}\n```",
        f"```\n{CYPHER}\n```",
        f"```cypher {CYPHER}```",
        f"I will MATCH the funds:\n```Cypher\n{CYPHER};\n```\nThat gives:\n```\nfund\n----\n```",
        f"Here is the query:\n\n{CYPHER}\n\nThis lists five funds.",
        f"{CYPHER}\n\nWith this you get five funds.",
        f"Use `{CYPHER}` for that.",
        f"<think>Perhaps ```{OTHER_CYPHER}```, or CANNOT: no.</think>\n{CYPHER}",
        f"```cypher\n{CYPHER}\n```\nOnce more:\n```cypher\n{CYPHER}\n```",
        json.dumps({"cypher": CYPHER}),
        f"```json\n{json.dumps({'query': CYPHER})}\n```",
    ],
)
def test_extract_cypher_removes_any_wrapping(text):
    assert parse_reply(text) == CYPHER


@pytest.mark.parametrize("cypher", [CYPHER, CYPHER.lower(), f"{CYPHER}\nUNION\n{CYPHER}"])
def test_extract_cypher_keeps_clauses_after_blank_lines(cypher):
    assert (
        parse_reply(cypher.replace("\n", "\n\n") + "\n\nHope that helps!").split() == cypher.split()
    )


def test_extract_cypher_keeps_write_clause_for_read_only_check():
    assert parse_reply(f"CREATE (:Fund)\n{CYPHER}").startswith("CREATE")


@pytest.mark.parametrize(
    ("text", "is_truncated", "expected_message"),
    [
        (CYPHER, True, "cut off"),
        (f"```cypher\n{CYPHER}", False, "cut off"),
        (f"<think>Perhaps {OTHER_CYPHER}", False, "cut off"),
        (f"```\n{CYPHER}\n```\nor\n```\n{OTHER_CYPHER}\n```", False, "several"),
        (f"{CYPHER}\n\nOr rather:\n\n{OTHER_CYPHER}", False, "several"),
        ("There are 12 funds.", False, "no Cypher"),
    ],
)
def test_extract_cypher_rejects_truncated_or_ambiguous_reply(text, is_truncated, expected_message):
    with pytest.raises(InvalidDataError, match=expected_message):
        parse_reply(text, is_truncated)


def test_extract_cypher_raises_with_reason_if_llm_declines():
    with pytest.raises(TranslationError, match="no fees"):
        parse_reply("**CANNOT:** the graph has no fees.")
