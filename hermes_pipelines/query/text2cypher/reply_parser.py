"""Extract the Cypher statement from an LLM's reply."""

import re
from contextlib import suppress

import msgspec

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.llm import LlmResponse

_REASONING_PATTERN = re.compile(r"\A.*</think>", re.DOTALL)
_CODE_BLOCK_PATTERN = re.compile(
    r"```(?:[\w-]*[ \t]*\r?\n|cypher\b)?(.*?)```", re.DOTALL | re.IGNORECASE
)
_DECLINE_PATTERN = re.compile(r"^\W*CANNOT\W*:(.*)", re.MULTILINE)
# Write clauses are included so that the read-only check sees them. Otherwise the rest of the
# statement would run without them.
_START_KEYWORDS = (
    "MATCH|OPTIONAL|WITH|UNWIND|RETURN|CALL|CREATE|MERGE|DELETE|DETACH|SET|REMOVE|LOAD|USE"
)
_STATEMENT_START_PATTERN = re.compile(
    rf"\b(?:{_START_KEYWORDS})\s|(?i:\b(?:optional\s+)?match\s*\()"
)
_CONTINUATION_PATTERN = re.compile(
    r"\s*(?:[,/]|(?:ORDER\s+BY|SKIP|OFFSET|LIMIT|UNION|ASC|DESC)\b)", re.I
)
_EXTRA_STATEMENT_PATTERN = re.compile(r"\bMATCH\s*\(.*\bRETURN\b", re.IGNORECASE | re.DOTALL)
_MULTIPLE_STATEMENTS_MESSAGE = (
    "The reply has several statements. Send the one that answers the question."
)
_MAX_REASON_LENGTH = 300


class TranslationError(InvalidDataError):
    """The LLM responded, but produced no valid Cypher."""


def extract_cypher(reply: LlmResponse) -> str:
    """Return the single Cypher statement in `reply`.

    Raise TranslationError if the LLM declined, or InvalidDataError with feedback for the LLM.
    """
    text = _REASONING_PATTERN.sub("", reply.text).strip()
    # A truncated query often still parses, but lacks its filter or its LIMIT.
    if reply.is_truncated or text.count("```") % 2 or text.startswith("<think>"):
        raise InvalidDataError(
            "The reply was cut off. Send the statement alone, and keep it short."
        )
    if decline_match := _DECLINE_PATTERN.search(text):
        reason = decline_match[1].strip("*` ")[:_MAX_REASON_LENGTH]
        raise TranslationError(
            f"The LLM reports that the graph cannot answer this question: {reason}"
        )
    blocks = {_unwrap_json(block.strip()) for block in _CODE_BLOCK_PATTERN.findall(text)}
    statements = [block for block in blocks if _STATEMENT_START_PATTERN.search(block)] or [
        _extract_from_prose(_unwrap_json(text))
    ]
    if len(statements) > 1:
        raise InvalidDataError(_MULTIPLE_STATEMENTS_MESSAGE)
    return statements[0].strip().removesuffix(";").strip()


def _unwrap_json(text: str) -> str:
    """Extract the query from a JSON object, which LLMs tuned for JSON send unprompted."""
    with suppress(msgspec.DecodeError, RecursionError):
        fields = msgspec.json.decode(text, type=dict[str, object])
        return str(fields.get("cypher") or fields.get("query") or "")
    return text


def _extract_from_prose(text: str) -> str:
    if not (start := _STATEMENT_START_PATTERN.search(text)):
        raise InvalidDataError("The reply has no Cypher. Send one statement in a ```cypher block.")
    if text[: start.start()].endswith("`"):
        return text[start.start() :].partition("`")[0]
    cypher, *paragraphs = re.split(r"\n\s*\n", text[start.start() :])
    while paragraphs and (
        _CONTINUATION_PATTERN.match(paragraphs[0]) or not _is_complete_statement(cypher)
    ):
        cypher += "\n" + paragraphs.pop(0)
    if _EXTRA_STATEMENT_PATTERN.search("\n".join(paragraphs)):
        raise InvalidDataError(_MULTIPLE_STATEMENTS_MESSAGE)
    return cypher


def _is_complete_statement(cypher: str) -> bool:
    return "RETURN" in cypher.upper().rpartition("UNION")[2] and not cypher.rstrip().endswith(",")
