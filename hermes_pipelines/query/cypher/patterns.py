"""Parse Cypher patterns."""

from abc import ABC, abstractmethod
from dataclasses import replace

from hermes_pipelines.query.cypher.cursor import TokenCursor
from hermes_pipelines.query.cypher.syntax import (
    ExpressionNode,
    LabelExpression,
    MapLiteral,
    MatchClause,
    PathPattern,
    PatternElement,
)

_ARROWS = ("- [", "- -", "< - [", "< - -")
_SHORTEST_PATH_SELECTORS = {
    "SHORTESTPATH (": "one",
    "ALLSHORTESTPATHS (": "all",
    "ANY SHORTEST": "one",
    "ALL SHORTEST": "all",
}


class PatternParser(TokenCursor, ABC):
    @abstractmethod
    def parse_expression(self) -> ExpressionNode: ...

    @abstractmethod
    def parse_map(self) -> MapLiteral: ...

    def parse_where(self) -> ExpressionNode | None:
        return self.parse_expression() if self.accept_keywords("WHERE") else None

    def parse_match(self, optional: bool = False) -> MatchClause:
        patterns = self.parse_comma_separated(self._parse_pattern_segments)
        paths = tuple(path for segments, _ in patterns for path in segments)
        while self.accept_keywords("USING"):
            self._skip_planner_hint()
        return MatchClause(
            paths,
            self.parse_where(),
            optional,
            any(has_quantified_group for _, has_quantified_group in patterns),
        )

    def _skip_planner_hint(self) -> None:
        """Consume a `USING` planner hint, which does not affect the result."""
        if self.accept_keywords("JOIN ON"):
            self.parse_comma_separated(self.parse_name)
            return
        if not self.accept_keywords("SCAN"):
            self.accept_keywords("RANGE", "TEXT", "POINT")
            self.expect_keywords("INDEX")
            self.accept_keywords("SEEK")
        self._parse_element()
        if self.accept_keywords("("):
            self.parse_comma_separated(self.parse_name, terminator=")")

    def is_at_pattern(self, offset: int = 0) -> bool:
        """Return whether the parenthesis at `offset` starts a pattern, not a grouped expression."""
        inner_offset = offset + 1 + self.is_at_name(offset + 1)
        if not self.is_at("(", offset) or self.peek_keyword(inner_offset) not in (
            ")",
            ":",
            "{",
            "WHERE",
        ):
            return False
        depth = 1
        while depth and self.peek_token(inner_offset).kind != "end":
            depth += {"(": 1, ")": -1}.get(self.peek_keyword(inner_offset), 0)
            inner_offset += 1
        return any(self.is_at(arrow, inner_offset) for arrow in _ARROWS)

    def parse_path(self) -> PathPattern:
        variable = self._parse_path_variable()
        selector = self.accept_keywords(*_SHORTEST_PATH_SELECTORS)
        elements = [self._parse_node()]
        while any(map(self.is_at, _ARROWS)):
            elements += [self._parse_relationship(), self._parse_node()]
        if selector and selector.endswith("("):
            self.expect_keywords(")")
        return PathPattern(tuple(elements), variable, _SHORTEST_PATH_SELECTORS.get(selector or ""))

    def parse_labels(self, allow_alternatives: bool = True) -> LabelExpression:
        """Parse the label expression after a colon. Without `allow_alternatives`, stop at `|`."""
        alternatives = [self._parse_label_conjunction()]
        while allow_alternatives and self.accept_keywords("| :", "|"):
            alternatives.append(self._parse_label_conjunction())
        return LabelExpression("|", tuple(alternatives))

    def _parse_label_conjunction(self) -> LabelExpression:
        labels = [self._parse_label()]
        while self.accept_keywords("&", ":"):
            labels.append(self._parse_label())
        return LabelExpression("&", tuple(labels))

    def _parse_label(self) -> LabelExpression | str:
        with self.enter_nesting_level():
            if self.accept_keywords("!"):
                return LabelExpression("!", (self._parse_label(),))
            if self.accept_keywords("%"):
                return LabelExpression("%", ())
            if not self.accept_keywords("("):
                return self.parse_name()
            labels = self.parse_labels()
            self.expect_keywords(")")
            return labels

    def _parse_path_variable(self) -> str | None:
        if not (self.is_at_name() and self.is_at("=", 1)):
            return None
        variable = self.parse_name()
        self.expect_keywords("=")
        return variable

    def _parse_pattern_segments(self) -> tuple[list[PathPattern], bool]:
        """Parse one comma-delimited pattern.

        Return its paths and whether it has a quantified group.
        """
        variable = self._parse_path_variable()
        segments: list[PathPattern] = []
        has_quantified_group = False
        while not segments or self.is_at("("):
            if self.is_at("( ("):
                self.next_token()
                segments.append(replace(self.parse_path(), where=self.parse_where()))
                self.expect_keywords(")")
                self._parse_quantifier()
                has_quantified_group = True
            elif segments and not has_quantified_group:
                self.raise_unexpected_token("a relationship or a comma")
            else:
                segments.append(self.parse_path())
        return [replace(segments[0], variable=variable), *segments[1:]], has_quantified_group

    def _parse_node(self) -> PatternElement:
        self.expect_keywords("(")
        node = self._parse_element()
        self.expect_keywords(")")
        return node

    def _parse_relationship(self) -> PatternElement:
        left = self.accept_keywords("<")
        self.expect_keywords("-")
        element = PatternElement(None, None, None, None)
        if self.accept_keywords("["):
            element = self._parse_element(is_relationship=True)
            self.expect_keywords("]")
        self.expect_keywords("-")
        right = self.accept_keywords(">")
        direction = "-" if bool(left) == bool(right) else "<-" if left else "->"
        return replace(element, direction=direction, hops=element.hops or self._parse_quantifier())

    def _parse_element(self, is_relationship: bool = False) -> PatternElement:
        variable = self.parse_name() if self.is_at_name() and not self.is_at("WHERE") else None
        labels = self.parse_labels() if self.accept_keywords(":") else None
        hops = (
            self._parse_bounds("..", 1) if is_relationship and self.accept_keywords("*") else None
        )
        properties = self.parse_map() if self.is_at("{") else None
        return PatternElement(variable, labels, properties, self.parse_where(), hops=hops)

    def _parse_quantifier(self) -> tuple[int, int | None] | None:
        if sign := self.accept_keywords("+", "*"):
            return int(sign == "+"), None
        if not self.accept_keywords("{"):
            return None
        bounds = self._parse_bounds(",", 0)
        self.expect_keywords("}")
        return bounds

    def _parse_bounds(self, separator: str, default_minimum: int) -> tuple[int, int | None]:
        minimum = self._parse_bound()
        maximum = self._parse_bound() if self.accept_keywords(separator) else minimum
        return default_minimum if minimum is None else minimum, maximum

    def _parse_bound(self) -> int | None:
        token = self.peek_token()
        if token.kind == "number" and token.value.isdigit() and len(token.value) < 10:
            return int(self.next_token().value)
        return None
