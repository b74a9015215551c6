from hermes_pipelines_tests.bolt_server import bolt  # noqa: F401
