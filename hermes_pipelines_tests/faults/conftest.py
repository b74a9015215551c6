from hermes_pipelines_tests.cli.conftest import cli
from hermes_pipelines_tests.defs.conftest import daemon, definitions

__all__ = ["cli", "daemon", "definitions"]
