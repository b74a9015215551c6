"""Compute, check and publish the aggregates and the projections of the lake.

`aggregates/` has one module per aggregate. The other modules declare, run and check them.
"""
