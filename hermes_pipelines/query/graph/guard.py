"""The read-only guard for all Cypher, from any caller and for any engine.

It is an allow-list: a query passes only if it parses entirely as read clauses and known functions.
An engine never receives the caller's text, only text generated from the parsed query.
"""

from functools import lru_cache

from hermes_pipelines.query.cypher.parser import ParsedStatement, parse_statement


@lru_cache(maxsize=128)
def parse_read_only_query(cypher: str) -> ParsedStatement:
    """Parse `cypher`. Raise InvalidDataError unless it is a single read-only statement."""
    return parse_statement(cypher)


def validate_read_only_query(cypher: str) -> None:
    """Raise InvalidDataError unless `cypher` is a single read-only statement."""
    parse_read_only_query(cypher)
