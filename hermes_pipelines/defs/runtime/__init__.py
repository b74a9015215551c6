"""Step execution and run storage. Only this package imports Dagster's private modules."""
