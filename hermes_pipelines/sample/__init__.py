"""Seeded sample data for the demo, the tests and the benchmarks.

The generator simulates a market and its funds and writes them in the SEC's formats, so that they go
through the production readers. It reads no files and does not depend on the lake's layout.
"""

from hermes_pipelines.sample.generator import SampleGenerator

__all__ = ["SampleGenerator"]
