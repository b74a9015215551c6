"""One module per aggregate. Each module that defines `AGGREGATE` becomes an asset.

An aggregate's SQL files and helper modules are in this directory, prefixed with its module name,
and are part of its code version. The CLI imports these modules, so they must not import heavy
dependencies at module level.
"""
