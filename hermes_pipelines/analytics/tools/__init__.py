"""The tools of the query agent's source `lake`: one module each, with its SQL beside it.

A module declares `TOOL`, and has the tool's name. `framework/` validates, resolves and runs them.
Keep every module light to import, because a cache hit imports it.
"""
