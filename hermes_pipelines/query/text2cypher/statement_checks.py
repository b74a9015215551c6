"""Validate generated Cypher with the checks that apply to any graph schema."""

import re
from collections.abc import Sequence

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.graph import guard
from hermes_pipelines.query.text2cypher.entity_lookup import extract_specific_terms
from hermes_pipelines.query.text2cypher.store import SavedTranslation

MAX_CYPHER_LENGTH = 10_000

_DATE_PATTERN = re.compile(r"\d{4}(?:-\d\d|Q\d).*")


def validate_statement(cypher: str, question: str, examples: Sequence[SavedTranslation]) -> None:
    if len(cypher) > MAX_CYPHER_LENGTH:
        raise InvalidDataError(f"Keep the statement under {MAX_CYPHER_LENGTH:,} characters.")
    statement = guard.parse_read_only_query(cypher)
    if statement.parameters:
        raise InvalidDataError(f"Write the value in place of ${min(statement.parameters)}.")
    if not any(isinstance(node, syntax.MatchClause) for node in statement.query.iter_nodes()):
        raise InvalidDataError(
            "The statement reads nothing from the graph. MATCH it, or say CANNOT."
        )
    _check_dates(statement.query, question)
    _check_not_copied(cypher, question, examples)


def _check_dates(query: syntax.CypherQuery, question: str) -> None:
    """Reject a date literal unless `question` names a year.

    The translation is saved, so "last quarter" must not become a fixed quarter.
    """
    if re.search(r"\d{4}|\d[/.-]\d+[/.-]\d|(?i:Q\d|FY)\W*\d\d|'\d\d", question):
        return
    for node in query.iter_nodes():
        if isinstance(node, syntax.LiteralValue) and _DATE_PATTERN.fullmatch(str(node.value)):
            raise InvalidDataError(
                f"The question names no year, so {node.value!r} would go out of date. Use "
                "is_current, or work the period out with max() in the query."
            )


def _check_not_copied(cypher: str, question: str, examples: Sequence[SavedTranslation]) -> None:
    """Reject a copy of an example about another name or number, as weak LLMs return."""
    for example in examples:
        if example.cypher.split() == cypher.split():
            example_words = re.findall(r"\w+", f"{example.question} {cypher}".lower())
            if missing_terms := [
                word
                for word in extract_specific_terms(question)
                if word.lower() not in example_words
            ]:
                raise InvalidDataError(
                    f"That is an example's Cypher, and says nothing of {missing_terms[0]!r}."
                )
