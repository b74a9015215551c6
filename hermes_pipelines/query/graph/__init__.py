"""Graph queries: the read-only guard, schema check, tools, and a reader for each engine."""
