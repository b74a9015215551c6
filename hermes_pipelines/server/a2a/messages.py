"""Parse an A2A message into a skill call, and encode the skill's result as a part."""

import re
from typing import Any

import msgspec
from a2a.types import Message, Part
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Value

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.sources import SOURCES
from hermes_pipelines.server.limits import check_json_depth, parse_json_object
from hermes_pipelines.server.skills import SkillArguments, SkillDefinition, get_skills

_EXACT_INTEGER_LIMIT = 2**53
"""A data part stores every number as a double, which may round integers of this size."""

_ADK_CONTEXT_PATTERN = re.compile(r"For context:|\[\w+\] ")
_TRIGGER_PATTERN = re.compile(r"trigger\s+(\S+)", re.IGNORECASE)
# A question can start with "With" or "Return", so a keyword that is not uppercase counts only if
# Cypher syntax follows it.
_CYPHER_PATTERN = re.compile(
    r"""(?:MATCH|OPTIONAL|WITH|UNWIND|RETURN|CALL|CREATE|MERGE)\b | // | /\*
      | (?i: (?:optional\s+)?match\s*(?:\w+\s*=\s*)?\(
          | (?:with|unwind|return)\s+(?:\w+\(|[\[$'"\d]) )""",
    re.VERBOSE,
)


def select_request_part(message: Message) -> Part:
    parts = [part for part in message.parts if part.text.strip() or part.HasField("data")]
    if user_parts := [part for part in parts if "is_user_input" in part.metadata]:
        # Google's ADK sends the whole conversation. The request is the user's last turn.
        parts = [part for part in user_parts if not _ADK_CONTEXT_PATTERN.match(part.text)][-1:]
    parts = [part for part in parts if part.HasField("data")] or parts
    if len(parts) != 1:
        raise InvalidDataError(
            "A message must contain one request: one data part, or else one text part."
        )
    request_part: Part = parts[0]
    return request_part


def parse_skill_call(part: Part) -> tuple[SkillDefinition, SkillArguments]:
    arguments = (
        _parse_data_part(part.data)
        if part.HasField("data")
        else _parse_text_part(part.text.strip())
    )
    is_trigger = "job" in arguments or "hot_query" in arguments
    skill_name = str(arguments.pop("skill", "trigger_aggregation" if is_trigger else "query"))
    if skill_name not in get_skills():
        raise InvalidDataError(
            f"Unknown skill {skill_name[:100]!r}. Choose from: {', '.join(get_skills())}."
        )
    return get_skills()[skill_name], arguments


def build_result_part(result: Any, request_part: Part) -> Part:
    """Encode `result` as a data part if `request_part` is one, otherwise as JSON text."""
    encoded = msgspec.json.encode(result)
    if not request_part.HasField("data"):
        return Part(text=encoded.decode(), media_type="application/json")
    part = Part(media_type="application/json")
    part.data.struct_value.update(_stringify_large_integers(msgspec.json.decode(encoded)))
    return part


def _parse_text_part(text: str) -> SkillArguments:
    if text.startswith("{"):
        check_json_depth(text.encode())
        return parse_json_object(text.encode())
    if text.lower() in get_skills() and get_skills()[text.lower()].read_only:
        return {"skill": text.lower()}
    if trigger_match := _TRIGGER_PATTERN.fullmatch(text):
        return {"job": trigger_match[1]}
    if "text2cypher" in SOURCES and not _CYPHER_PATTERN.match(text):
        return {"source": "text2cypher", "query": text}
    return {"query": text}


def _parse_data_part(data: Value) -> SkillArguments:
    if not data.HasField("struct_value"):
        raise InvalidDataError("A data part must contain a JSON object.")
    try:
        arguments: SkillArguments = _restore_integers(MessageToDict(data))
    except ValueError:
        raise InvalidDataError("A data part must contain only finite numbers.") from None
    return arguments


def _restore_integers(value: Any) -> Any:
    match value:
        case dict():
            return {key: _restore_integers(item) for key, item in value.items()}
        case list():
            return list(map(_restore_integers, value))
        case float() | int() if abs(value) >= _EXACT_INTEGER_LIMIT:
            raise InvalidDataError(
                f"A data part cannot represent {value} exactly. Send the JSON as a text part."
            )
        case float() if value.is_integer():
            return int(value)
    return value


def _stringify_large_integers(value: Any) -> Any:
    match value:
        case dict():
            return {key: _stringify_large_integers(item) for key, item in value.items()}
        case list():
            return list(map(_stringify_large_integers, value))
        case int() if abs(value) >= _EXACT_INTEGER_LIMIT:
            return str(value)
    return value
