"""Parse Cypher expressions by precedence climbing."""

import math
import sys
from abc import abstractmethod
from dataclasses import replace

from hermes_pipelines.query.cypher import functions
from hermes_pipelines.query.cypher.patterns import PatternParser
from hermes_pipelines.query.cypher.syntax import (
    CaseExpression,
    CypherQuery,
    ExpressionNode,
    FunctionCall,
    LabelPredicate,
    ListIteration,
    ListLiteral,
    LiteralValue,
    MapLiteral,
    MatchClause,
    OperatorExpression,
    ParameterReference,
    ProjectionClause,
    ProjectionItem,
    PropertyAccess,
    SubqueryExpression,
    UnionBranch,
    VariableReference,
)

COMPARISON_OPERATORS = ("=", "<>", "!=", "<", "<=", ">", ">=")
MAX_INTEGER = 2**63 - 1

_OR, _XOR, _AND, _NOT, _COMPARE, _PREDICATE, _ADD, _MULTIPLY, _POWER, _SIGN = range(10)
_PRECEDENCE = {
    "OR": _OR,
    "XOR": _XOR,
    "AND": _AND,
    **dict.fromkeys(COMPARISON_OPERATORS, _COMPARE),
    **dict.fromkeys(("IS NULL", "IS NOT NULL", "IS ::", "IS NOT ::", "IN", "=~"), _PREDICATE),
    **dict.fromkeys(("STARTS WITH", "ENDS WITH", "CONTAINS"), _PREDICATE),
    **dict.fromkeys(("+", "-", "||"), _ADD),
    **dict.fromkeys(("*", "/", "%"), _MULTIPLY),
    "^": _POWER,
}
_OPERATORS_BY_FIRST_TOKEN = {
    operator.split()[0]: [
        candidate for candidate in _PRECEDENCE if candidate.split()[0] == operator.split()[0]
    ]
    for operator in _PRECEDENCE
}
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "NAN": math.nan, "INFINITY": math.inf}
_TYPE_NAMES = (
    "BOOLEAN",
    "STRING",
    "INTEGER",
    "FLOAT",
    "DATE",
    "DATETIME",
    "TIME",
    "DURATION",
    "POINT",
)
_TRIM_FUNCTIONS = {"BOTH": "btrim", "LEADING": "ltrim", "TRAILING": "rtrim"}
_QUANTIFIERS = ("ANY (", "ALL (", "NONE (", "SINGLE (")


class ExpressionParser(PatternParser):
    _sign_position = -1
    """The position of the last unary sign, after which 2**63 is in range."""
    _in_list = False
    """In a list, `|` after a label starts the projection, as in `[n IN x WHERE n:Fund | n.id]`."""

    @abstractmethod
    def parse_subquery(self) -> CypherQuery: ...

    def parse_expression(self, min_precedence: int = _OR) -> ExpressionNode:
        """Parse an expression whose operators have at least `min_precedence`."""
        with self.enter_nesting_level():
            left = self._parse_unary()
            while operator := self._accept_operator(min_precedence):
                self.increment_depth()
                left = self._parse_infix(left, operator)
            return left

    def parse_map(self, subject: ExpressionNode | None = None) -> MapLiteral:
        def parse_entry() -> tuple[str, ExpressionNode] | None:
            if subject and self.accept_keywords(". *"):
                return None
            if subject and self.accept_keywords("."):
                return (key := self.parse_name()), PropertyAccess(subject, key)
            key = self.parse_name()
            if subject and not self.is_at(":"):
                return key, VariableReference(key)
            self.expect_keywords(":")
            return key, self.parse_expression()

        self.expect_keywords("{")
        entries = self.parse_comma_separated(parse_entry, terminator="}")
        named_entries = dict(filter(None, entries))
        return MapLiteral(
            tuple(named_entries), tuple(named_entries.values()), subject, None in entries
        )

    def _accept_operator(self, min_precedence: int) -> str | None:
        return self.accept_keywords(
            *(
                operator
                for operator in _OPERATORS_BY_FIRST_TOKEN.get(self.peek_keyword(), ())
                if _PRECEDENCE[operator] >= min_precedence
            )
        )

    def _parse_infix(self, left: ExpressionNode, operator: str) -> ExpressionNode:
        if operator.endswith("::"):
            self.accept_keywords("LOCAL", "ZONED")
            if not self.accept_keywords(*_TYPE_NAMES):
                self.raise_unexpected_token("a type")
            self.accept_keywords("NOT NULL")
        if operator.startswith("IS "):
            return OperatorExpression(operator, (left,))
        precedence = _PRECEDENCE[operator]
        operands = [left, self.parse_expression(precedence + 1)]
        while precedence <= _AND and self.accept_keywords(operator):
            operands.append(self.parse_expression(precedence + 1))
        if precedence != _COMPARE:
            return OperatorExpression(operator, tuple(operands))
        comparisons = [OperatorExpression(operator.replace("!=", "<>"), tuple(operands))]
        while next_operator := self.accept_keywords(*COMPARISON_OPERATORS):  # a < b < c
            pair = (comparisons[-1].operands[1], self.parse_expression(precedence + 1))
            comparisons.append(OperatorExpression(next_operator.replace("!=", "<>"), pair))
        return (
            comparisons[0]
            if len(comparisons) == 1
            else OperatorExpression("AND", tuple(comparisons))
        )

    def _parse_unary(self) -> ExpressionNode:
        if self.accept_keywords("NOT"):
            return OperatorExpression("NOT", (self.parse_expression(_NOT),))
        if sign := self.accept_keywords("-", "+"):
            self._sign_position = self.position - 1
            operand = self.parse_expression(_SIGN)
            if isinstance(operand, LiteralValue) and operand.kind in (int, float):
                return LiteralValue(-operand.value if sign == "-" else operand.value)
            return OperatorExpression(sign, (operand,))
        value = self._parse_atom()
        while suffix := self.accept_keywords(".", "[", ":"):
            self.increment_depth()
            if suffix == ".":
                value = PropertyAccess(value, self.parse_name())
            elif suffix == "[":
                value = self._parse_subscript(value)
            else:
                value = LabelPredicate(
                    value, self.parse_labels(allow_alternatives=not self._in_list)
                )
        return value

    def _parse_subscript(self, subject: ExpressionNode) -> ExpressionNode:
        start = LiteralValue(0) if self.is_at("..") else self.parse_expression()
        if self.accept_keywords("]"):
            return OperatorExpression("[]", (subject, start))
        self.expect_keywords("..")
        end = LiteralValue(2**31) if self.is_at("]") else self.parse_expression()
        self.expect_keywords("]")
        return OperatorExpression("[..]", (subject, start, end))

    def _parse_atom(self) -> ExpressionNode:
        kind = self.peek_token().kind
        if kind == "number":
            return self._parse_number()
        if kind in ("string", "parameter"):
            return (LiteralValue if kind == "string" else ParameterReference)(
                self.next_token().value
            )
        if self.peek_keyword() in _CONSTANTS:
            return LiteralValue(_CONSTANTS[self.next_token().value.upper()])
        if self.is_at_pattern() or self.is_at("SHORTESTPATH (") or self.is_at("ALLSHORTESTPATHS ("):
            return self._parse_pattern_expression()
        if self.accept_keywords("("):
            inner = self.parse_expression()
            self.expect_keywords(")")
            return inner
        if self.accept_keywords("["):
            return self._parse_list()
        if self.is_at("{"):
            return self.parse_map()
        if not self.is_at_name():
            self.raise_unexpected_token("a value")
        return self._parse_named_expression()

    def _parse_number(self) -> LiteralValue:
        text = self.peek_token().value
        try:
            is_integer = text.startswith(("0x", "0o")) or text.replace("_", "").isdigit()
            value = int(text, 0) if is_integer else float(text)
        except ValueError:
            self.raise_unexpected_token("a number with no leading zero")
        is_negated = self.peek_keyword(-1) == "-" and self.position - 1 == self._sign_position
        if value > (MAX_INTEGER + is_negated if is_integer else sys.float_info.max):
            self.raise_syntax_error("The number is too large")
        self.next_token()
        return LiteralValue(value)

    def _parse_pattern_expression(self) -> ExpressionNode:
        path = self.parse_path()
        if not path.shortest:
            predicate = UnionBranch((MatchClause((path,), None),))
            return SubqueryExpression("PATTERN", CypherQuery((predicate,)))
        name = "shortest`path"  # no variable of a query can contain a backtick
        match = MatchClause((replace(path, variable=name),), None)
        result = ProjectionClause((ProjectionItem(VariableReference(name), name),))
        kind = "PATH" if path.shortest == "one" else "COLLECT"
        return SubqueryExpression(kind, CypherQuery((UnionBranch((match, result)),)))

    def _parse_named_expression(self) -> ExpressionNode:
        if self.accept_keywords("CASE"):
            return self._parse_case()
        if self.peek_keyword() in ("EXISTS", "COUNT", "COLLECT") and self.is_at("{", 1):
            return SubqueryExpression(self.next_token().value.upper(), self.parse_subquery())
        if quantifier := self.accept_keywords(*_QUANTIFIERS):
            return self._parse_iteration(quantifier[:-2].lower(), ")")
        if self.accept_keywords("REDUCE ("):
            accumulator = self.parse_name()
            self.expect_keywords("=")
            initial = self.parse_expression()
            self.expect_keywords(",")
            return self._parse_iteration("reduce", ")", accumulator, initial)
        token_count = 1
        while self.is_at(".", token_count) and self.is_at_name(token_count + 1):
            token_count += 2
        if self.is_at("(", token_count):
            return self._parse_function_call(token_count)
        variable = VariableReference(self.parse_name())
        return self.parse_map(variable) if self.is_at("{") else variable

    def _parse_function_call(self, token_count: int) -> FunctionCall:
        name = "".join(self.peek_keyword(i) or "?" for i in range(token_count)).lower()
        if name not in functions.ALLOWED_FUNCTIONS:
            source_text = self.cypher[
                self.peek_token().start : self.peek_token(token_count - 1).end
            ][:60]
            self.raise_syntax_error(
                f"The function {source_text!r} is not allowed: see docs/cypher.md"
            )
        self.position += token_count + 1
        if name == "count" and self.accept_keywords("* )"):
            return FunctionCall(name, ())
        distinct = bool(self.accept_keywords("DISTINCT"))
        if name == "trim" and (side := self.accept_keywords(*_TRIM_FUNCTIONS)):
            characters = () if self.is_at("FROM") else (self.parse_expression(),)
            self.expect_keywords("FROM")
            return FunctionCall(
                _TRIM_FUNCTIONS[side],
                (*self.parse_comma_separated(self.parse_expression, terminator=")"), *characters),
            )
        if name in functions.AGGREGATE_FUNCTIONS and self.is_at(")"):
            self.raise_unexpected_token("a value")
        return FunctionCall(
            name, self.parse_comma_separated(self.parse_expression, terminator=")"), distinct
        )

    def _parse_case(self) -> CaseExpression:
        subject = None if self.is_at("WHEN") else self.parse_expression()
        conditions: list[ExpressionNode] = []
        results = []
        while not conditions or self.is_at("WHEN"):
            self.expect_keywords("WHEN")
            if subject is None:
                conditions.append(self.parse_expression())
            else:
                conditions.append(
                    OperatorExpression(
                        "OR", self.parse_comma_separated(lambda: self._parse_case_operand(subject))
                    )
                )
            self.expect_keywords("THEN")
            results.append(self.parse_expression())
        results.append(
            self.parse_expression() if self.accept_keywords("ELSE") else LiteralValue(None)
        )
        self.expect_keywords("END")
        return CaseExpression(tuple(conditions), tuple(results))

    def _parse_case_operand(self, subject: ExpressionNode) -> ExpressionNode:
        operator = self.accept_keywords(
            *COMPARISON_OPERATORS, "IS NULL", "IS NOT NULL", "STARTS WITH", "ENDS WITH"
        )
        if operator:
            return self._parse_infix(subject, operator)
        return OperatorExpression("=", (subject, self.parse_expression()))

    def _parse_list(self) -> ExpressionNode:
        was_in_list, self._in_list = self._in_list, True
        value: ExpressionNode
        if self.is_at_name() and self.is_at("IN", 1):
            value = self._parse_iteration("list", "]")
        elif self.is_at_pattern(2 if self.is_at_name() and self.is_at("=", 1) else 0):
            match = MatchClause((self.parse_path(),), self.parse_where())
            self.expect_keywords("|")
            result = ProjectionClause((ProjectionItem(self.parse_expression(), "item"),))
            self.expect_keywords("]")
            value = SubqueryExpression("COLLECT", CypherQuery((UnionBranch((match, result)),)))
        else:
            value = ListLiteral(self.parse_comma_separated(self.parse_expression, terminator="]"))
        self._in_list = was_in_list
        return value

    def _parse_iteration(
        self,
        kind: str,
        terminator: str,
        accumulator: str | None = None,
        initial: ExpressionNode | None = None,
    ) -> ListIteration:
        variable = self.parse_name()
        self.expect_keywords("IN")
        source, where = self.parse_expression(), self.parse_where()
        result = self.parse_expression() if self.accept_keywords("|") else None
        self.expect_keywords(terminator)
        return ListIteration(kind, variable, source, where, result, accumulator, initial)
