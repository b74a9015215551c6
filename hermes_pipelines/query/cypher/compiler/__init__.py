"""Compile Cypher to SQL over the query database: Neo4j's rows, or an error with a rewrite.

DuckDB casts implicitly and differs from Cypher on nulls and NaN, so every expression has a static
type here. The SQL contains only generated names; the caller's text is passed as parameters.
"""
