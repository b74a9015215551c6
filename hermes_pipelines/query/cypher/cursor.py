"""The token cursor that the parser classes extend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.tokens import CypherToken, format_location, tokenize_cypher

MAX_NESTING_DEPTH = 60

DISALLOWED_KEYWORDS = {
    *("CREATE", "INSERT", "MERGE", "SET", "DELETE", "DETACH", "NODETACH", "REMOVE", "FOREACH"),
    *("DROP", "ALTER", "RENAME", "GRANT", "DENY", "REVOKE", "START", "STOP", "TERMINATE"),
    *("LOAD", "COPY", "EXPORT", "IMPORT", "ATTACH", "INSTALL", "USE", "SHOW", "CHECKPOINT"),
    *("BEGIN", "COMMIT", "ROLLBACK", "EXPLAIN", "PROFILE", "CYPHER"),
}
"""The grammar rejects these by having no rule for them.

This set only improves the error message, and identifies names that need quoting.
"""

T = TypeVar("T")


def _get_keyword(token: CypherToken) -> str:
    is_plain = token.kind in ("word", "symbol") and token.value.isascii()
    return token.value.upper() if is_plain else ""


class TokenCursor:
    def __init__(self, cypher: str) -> None:
        self.cypher = cypher
        self.tokens = tokenize_cypher(cypher)
        self._keywords = [_get_keyword(token) for token in self.tokens]
        self.position = 0
        self.name_positions: set[int] = set()
        """The positions of the words that were parsed as names, not as keywords."""
        self._depth = 0

    def peek_token(self, offset: int = 0) -> CypherToken:
        return self.tokens[min(self.position + offset, len(self.tokens) - 1)]

    def next_token(self) -> CypherToken:
        self.position += 1
        return self.tokens[min(self.position, len(self.tokens)) - 1]

    def peek_keyword(self, offset: int = 0) -> str:
        """Return the keyword or symbol at `offset` in upper case, or "" for any other token."""
        index = self.position + offset
        return self._keywords[index] if index < len(self._keywords) else ""

    def is_at(self, keywords: str, offset: int = 0) -> bool:
        """Return whether the space-separated `keywords` are the next tokens, from `offset`."""
        expected, start = keywords.split(), self.position + offset
        return self._keywords[start : start + len(expected)] == expected

    def is_at_name(self, offset: int = 0) -> bool:
        return self.peek_token(offset).kind in ("word", "quoted")

    def accept_keywords(self, *choices: str) -> str | None:
        """Consume and return the first of `choices` that matches the next tokens, if any."""
        for keywords in choices:
            if self.is_at(keywords):
                self.position += len(keywords.split())
                return keywords
        return None

    def expect_keywords(self, keywords: str) -> None:
        if not self.accept_keywords(keywords):
            self.raise_unexpected_token(keywords)

    def parse_name(self) -> str:
        if not self.is_at_name():
            self.raise_unexpected_token("a name")
        self.name_positions.add(self.position)
        return self.next_token().value

    def parse_comma_separated(
        self, parse_item: Callable[[], T], terminator: str | None = None
    ) -> tuple[T, ...]:
        """Parse a comma-separated list.

        With `terminator`, allow an empty list and consume it too.
        """
        if terminator and self.accept_keywords(terminator):
            return ()
        items = [parse_item()]
        while self.accept_keywords(","):
            items.append(parse_item())
        if terminator:
            self.expect_keywords(terminator)
        return tuple(items)

    @contextmanager
    def enter_nesting_level(self) -> Iterator[None]:
        depth = self._depth
        self.increment_depth()
        yield
        self._depth = depth

    def increment_depth(self) -> None:
        """Add one nesting level until the enclosing `enter_nesting_level` block exits."""
        self._depth += 1
        if self._depth > MAX_NESTING_DEPTH:
            self.raise_syntax_error(
                f"The query is nested over {MAX_NESTING_DEPTH} deep. Split it with WITH"
            )

    def raise_unexpected_token(self, expected: str) -> NoReturn:
        if self.peek_keyword() in DISALLOWED_KEYWORDS:
            self.raise_syntax_error(
                f"{self.peek_keyword()} is not allowed: a query may only read the graph"
            )
        token = self.peek_token()
        actual = (
            "the end" if token.kind == "end" else repr(self.cypher[token.start : token.end][:30])
        )
        self.raise_syntax_error(f"Invalid Cypher: expected {expected} but found {actual}")

    def raise_syntax_error(self, message: str) -> NoReturn:
        raise InvalidDataError(
            f"{message} ({format_location(self.cypher, self.peek_token().start)})."
        )
