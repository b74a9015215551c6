"""Hot queries: select the queries that are most worth precomputing, and publish their results."""
