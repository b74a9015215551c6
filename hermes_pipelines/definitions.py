"""The code location that Dagster loads."""

from hermes_pipelines.defs.runtime.startup import freeze_gc_after_import

with freeze_gc_after_import():
    import dagster as dg

    from hermes_pipelines.defs.build import build_definitions
    from hermes_pipelines.defs.runtime.executor import hermes_executor

    # With no host project, runs that are launched from the asset graph use our executor too.
    defs = dg.Definitions.merge(build_definitions(), dg.Definitions(executor=hermes_executor))
