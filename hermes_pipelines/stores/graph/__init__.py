"""Define the holdings graph's schema, and copy the graph from the query database to Neo4j.

`analytics.projections` builds the query database, and `query` runs users' queries.
"""
