"""A parser of read-only Cypher, and a compiler from its syntax tree to SQL."""
