"""One module per command, each defining a click command named `command`.

`--help` imports all of them, so they defer other imports to their function bodies.
"""
