"""Read holdings from the user's own Neo4j graph with a Cypher query that they supply.

That graph is the source of truth: nothing is stored in `raw/`. Each month is one lake source.
"""
