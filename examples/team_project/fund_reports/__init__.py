"""Currency exposure reports, built on the aggregates of Hermes Pipelines."""
