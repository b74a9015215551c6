"""Parse Cypher clauses and statements."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import functions
from hermes_pipelines.query.cypher.cursor import DISALLOWED_KEYWORDS
from hermes_pipelines.query.cypher.expressions import ExpressionParser
from hermes_pipelines.query.cypher.syntax import (
    CypherQuery,
    FunctionCall,
    MatchClause,
    ParameterReference,
    ProjectionClause,
    ProjectionItem,
    SortKey,
    SyntaxNode,
    UnionBranch,
    UnwindClause,
    VariableReference,
)
from hermes_pipelines.query.cypher.tokens import CypherToken, quote_name, quote_string

MAX_CLAUSES = 200
MAX_SYNTAX_NODES = 200_000

_KEYWORDS = DISALLOWED_KEYWORDS | {
    *("CALL", "YIELD", "MATCH", "OPTIONAL", "UNWIND", "WITH", "RETURN", "UNION", "WHERE", "ORDER"),
    *("SKIP", "OFFSET", "LIMIT", "DISTINCT", "AS", "CASE", "WHEN", "THEN", "ELSE", "END", "NOT"),
    *("FINISH", "FILTER", "LET", "NEXT", "USING", "ALL"),
}


class ParsedStatement(NamedTuple):
    query: CypherQuery
    text: str
    """Regenerated from the tokens, without comments and with backticks around names that match a
    keyword, so that no server parses it differently.
    """
    parameters: frozenset[str]
    is_deterministic: bool
    """False if the query reads the clock or a random number."""

    def get_column_names(self, engine_columns: Sequence[str]) -> list[str]:
        """Return `engine_columns`, with each unaliased column named by its source text."""
        last_clause = self.query.branches[0].clauses[-1]
        assert isinstance(last_clause, ProjectionClause)
        return [
            *engine_columns[: len(engine_columns) - len(last_clause.items)],
            *(item.name for item in last_clause.items),
        ]


def parse_statement(cypher: str) -> ParsedStatement:
    parser = _StatementParser(cypher)
    query = parser.parse_statement()
    nodes = _collect_nodes(query)
    return ParsedStatement(
        query,
        parser.format_tokens(),
        frozenset(node.name for node in nodes if isinstance(node, ParameterReference)),
        not any(
            isinstance(node, FunctionCall) and functions.is_nondeterministic(node) for node in nodes
        ),
    )


def _collect_nodes(query: CypherQuery) -> list[SyntaxNode]:
    """List all nodes of `query`, up to MAX_SYNTAX_NODES.

    `CASE x` and `a < x < b` duplicate x, so a short text can expand to an exponential tree.
    """
    nodes: list[SyntaxNode] = [query]
    for node in nodes:
        nodes += node.iter_children()
        if len(nodes) > MAX_SYNTAX_NODES:
            raise InvalidDataError("The query is too complex. Split it with WITH.")
    return nodes


class _StatementParser(ExpressionParser):
    _clause_count = 0

    def parse_statement(self) -> CypherQuery:
        query = self._parse_query(must_return=True)
        if self.accept_keywords(";") and self.peek_token().kind != "end":
            self.raise_syntax_error("A second statement is not allowed: send one query at a time")
        if self.peek_token().kind != "end":
            self.raise_unexpected_token("the end of the query")
        return query

    def parse_subquery(self) -> CypherQuery:
        with self.enter_nesting_level():
            self.expect_keywords("{")
            is_bare_pattern = self.is_at("(") or self.is_at("=", 1)
            query = (
                CypherQuery((UnionBranch((self.parse_match(),)),))
                if is_bare_pattern
                else self._parse_query(must_return=False)
            )
            self.expect_keywords("}")
            return query

    def format_tokens(self) -> str:
        fragments, end = [], 0
        for position, token in enumerate(self.tokens):
            # Neo4j rejects the colon of `[r:A|:B]`.
            if not (
                self._keywords[position] == ";"
                or self._keywords[position - 1 : position + 1] == ["|", ":"]
            ):
                fragments += [
                    " " * (token.start > end),
                    _format_token(token, position in self.name_positions),
                ]
            end = token.end
        return "".join(fragments).strip()

    def _parse_query(self, must_return: bool) -> CypherQuery:
        branches, unions = [self._parse_branch(must_return)], set()
        while union := self.accept_keywords("UNION ALL", "UNION DISTINCT", "UNION"):
            unions.add(union != "UNION ALL")
            branches.append(self._parse_branch(must_return))
        if len(unions) > 1:
            self.raise_syntax_error("UNION and UNION ALL cannot be mixed")
        return CypherQuery(tuple(branches), any(unions))

    def _parse_branch(self, must_return: bool) -> UnionBranch:
        clauses = [self._parse_clause()]
        while not (isinstance(clauses[-1], ProjectionClause) and clauses[-1].returns):
            if not must_return and (self.is_at("}") or self.is_at("UNION")):
                break
            clauses.append(self._parse_clause())
        return UnionBranch(tuple(clauses))

    def _parse_clause(self) -> MatchClause | UnwindClause | ProjectionClause | CypherQuery:
        self._clause_count += 1
        if self._clause_count > MAX_CLAUSES:
            self.raise_syntax_error(f"The query has over {MAX_CLAUSES} clauses")
        if keyword := self.accept_keywords("MATCH", "OPTIONAL MATCH"):
            return self.parse_match(optional=keyword != "MATCH")
        if keyword := self.accept_keywords("WITH", "RETURN"):
            return self._parse_projection(returns=keyword == "RETURN")
        if self.accept_keywords("UNWIND"):
            source = self.parse_expression()
            self.expect_keywords("AS")
            return UnwindClause(source, self.parse_name())
        if not (call := self.accept_keywords("CALL", "OPTIONAL CALL")):
            self.raise_unexpected_token("MATCH, UNWIND, WITH or RETURN")
        imports = None
        if self.accept_keywords("("):
            imports = (
                ("*",)
                if self.accept_keywords("* )")
                else self.parse_comma_separated(self.parse_name, terminator=")")
            )
        if not self.is_at("{"):
            self.raise_syntax_error(
                "CALL of a procedure is not allowed: a query may only read the graph"
            )
        return replace(self.parse_subquery(), imports=imports, optional=call != "CALL")

    def _parse_projection(self, returns: bool) -> ProjectionClause:
        distinct, star = bool(self.accept_keywords("DISTINCT")), bool(self.accept_keywords("*"))
        items = (
            self.parse_comma_separated(lambda: self._parse_projection_item(returns))
            if not star or self.accept_keywords(",")
            else ()
        )
        if len({item.name for item in items}) < len(items):
            self.raise_syntax_error("Two columns have the same name. Rename one with AS")
        order = (
            self.parse_comma_separated(self._parse_sort_key)
            if self.accept_keywords("ORDER BY")
            else ()
        )
        skip = self.parse_expression() if self.accept_keywords("SKIP", "OFFSET") else None
        limit = self.parse_expression() if self.accept_keywords("LIMIT") else None
        where = None if returns else self.parse_where()
        return ProjectionClause(items, returns, star, distinct, order, skip, limit, where)

    def _parse_projection_item(self, returns: bool) -> ProjectionItem:
        start = self.peek_token().start
        value = self.parse_expression()
        if self.accept_keywords("AS"):
            return ProjectionItem(value, self.parse_name())
        if isinstance(value, VariableReference):
            return ProjectionItem(value, value.name)
        if not returns:
            self.raise_unexpected_token("AS and a name")
        return ProjectionItem(value, self.cypher[start : self.peek_token(-1).end])

    def _parse_sort_key(self) -> SortKey:
        value = self.parse_expression()
        direction = self.accept_keywords("ASC", "ASCENDING", "DESC", "DESCENDING") or ""
        return SortKey(value, direction.startswith("DESC"))


def _format_token(token: CypherToken, is_name: bool) -> str:
    if token.kind == "quoted" or (is_name and token.value.upper() in _KEYWORDS):
        return quote_name(token.value)
    if token.kind == "parameter":
        return f"${token.value}"
    if token.kind != "string":
        return "<>" if token.value == "!=" else token.value
    # Neo4j expands \uXXXX before it tokenizes strings, so never emit a backslash before a u.
    text = quote_string(token.value)
    return "(" + text.replace("\\u", "\\' + 'u") + ")" if "\\u" in text else text
