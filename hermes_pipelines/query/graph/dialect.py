"""The rules for writing Cypher that runs on both engines, for LLM prompts."""

_DIALECT_NOTES = """\
Write one read-only statement in Neo4j's Cypher: MATCH, OPTIONAL MATCH, WHERE, WITH, UNWIND, RETURN.
- Name every column with AS. Give every node a label and every relationship a type and direction.
- Write a date as date('2025-12-31'), never as a bare string.
- Use no procedure, APOC function, CALL { }, COLLECT { }, pattern comprehension or shortestPath.
- To gather or count related nodes, use OPTIONAL MATCH, then collect() or count().
- Gather maps with collect({...}), not with a list comprehension. Use dates, never datetime().
- Return properties rather than whole nodes, and end a ranking with ORDER BY and LIMIT.
- A null comes first in a descending order: rank with WHERE x IS NOT NULL."""


def get_dialect_notes() -> str:
    return _DIALECT_NOTES
