"""Generate texts with a Maker LLM, verify their figures and score them with a Checker LLM.

`facts` turns published aggregates into citable facts, `verify` validates a draft against them, and
`steps` implements the steps of a run. This package does not import Dagster, and imports pydantic-ai
only when it calls an LLM.
"""
