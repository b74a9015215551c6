"""The CLI. It parses arguments, calls the lower layers and prints; it has no business logic."""

from hermes_pipelines.cli.app import main

__all__ = ["main"]
