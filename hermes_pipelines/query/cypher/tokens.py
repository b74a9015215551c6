"""Tokenize Cypher, and quote names and strings so that both engines parse them identically."""

import re
from typing import Literal, NamedTuple

from hermes_pipelines.errors import InvalidDataError

MAX_QUERY_LENGTH = 100_000

TokenKind = Literal["word", "quoted", "parameter", "string", "number", "symbol", "end"]

_TOKEN_PATTERN = re.compile(
    r"""
    (?P<gap>\s+ | //[^\r\n]* | /\*.*?\*/)
    | (?P<string>'(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+")
    | (?P<quoted>(?:`[^`]*`)+)
    | (?P<parameter>\$(?:\w+ | `\w+`))
    | (?P<number>(?:0x[0-9a-fA-F]+ | 0o[0-7]+ | (?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]+)? | \.[0-9]+)
                 (?:[eE][-+]?[0-9]+)?)(?!\w))
    | (?P<word>[^\W\d]\w*)
    | (?P<symbol><> | != | <= | >= | =~ | \.\. | \|\| | :: | /(?!\*) | [-+*%^=<>()\[\]{},.:;|&!])
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_PATTERN = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPE_SEQUENCES = {
    "t": "\t",
    "b": "\b",
    "n": "\n",
    "r": "\r",
    "f": "\f",
    "'": "'",
    '"': '"',
    "\\": "\\",
}
INVALID_CHARACTER_PATTERN = re.compile("[\0\ud800-\udfff]")


class CypherToken(NamedTuple):
    kind: TokenKind
    value: str
    """Without quotes, escapes or the `$`."""
    start: int
    end: int


def tokenize_cypher(cypher: str) -> list[CypherToken]:
    """Return the tokens without comments and whitespace, ending with a token of kind `end`."""
    if len(cypher) > MAX_QUERY_LENGTH:
        raise InvalidDataError(
            f"The query is over {MAX_QUERY_LENGTH:,} characters. Pass values as parameters."
        )
    tokens, position = [], 0
    while position < len(cypher):
        match = _TOKEN_PATTERN.match(cypher, position)
        if match is None:
            raise InvalidDataError(
                f"{_describe_lexer_error(cypher[position:])} ({format_location(cypher, position)})."
            )
        kind: TokenKind = match.lastgroup  # type: ignore[assignment]
        if match.lastgroup != "gap":
            tokens.append(
                CypherToken(kind, _get_token_value(kind, match[0]), position, match.end())
            )
        position = match.end()
    return [*tokens, CypherToken("end", "", position, position)]


def format_location(cypher: str, position: int) -> str:
    line, column = cypher.count("\n", 0, position) + 1, position - cypher.rfind("\n", 0, position)
    return f"line {line}, column {column}"


def quote_name(name: str) -> str:
    return f"`{name}`"


def quote_string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _describe_lexer_error(remaining_text: str) -> str:
    if remaining_text.startswith(("'", '"', "`", "/*")):
        return "Unterminated string, quoted name or comment"
    return f"Invalid Cypher token {remaining_text.split(maxsplit=1)[0][:20]!r}"


def _get_token_value(kind: TokenKind, text: str) -> str:
    if kind == "string":
        return _unescape_string(text[1:-1])
    if kind == "quoted":
        name = text[1:-1]
        # Neo4j reads \u0060 as a backtick even here, and the engines disagree on a doubled one.
        if not name or "`" in name or "\\" in name or not name.isprintable():
            raise InvalidDataError(
                f"The name {name[:40]!r} is empty or contains a backtick or an escape."
            )
        return name
    return text.strip("$`") if kind == "parameter" else text


def _unescape_string(text: str) -> str:
    def replace_escape(match: re.Match[str]) -> str:
        code = match[1]
        if code == "u":
            raise InvalidDataError("In a string, \\u must be followed by four hexadecimal digits.")
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPE_SEQUENCES.get(code, match[0])

    # Round-trip through UTF-16, so that an escaped surrogate pair becomes one character.
    code_units = _ESCAPE_PATTERN.sub(replace_escape, text).encode("utf-16", "surrogatepass")
    value = code_units.decode("utf-16", "surrogatepass")
    if INVALID_CHARACTER_PATTERN.search(value):
        raise InvalidDataError("A string in the query contains a NUL or an unpaired surrogate.")
    return value
