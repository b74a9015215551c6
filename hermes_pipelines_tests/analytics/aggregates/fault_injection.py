from dataclasses import replace

from hermes_pipelines.analytics import publishing


def refresh_with_corrupted_row(pipeline, module, overrides, table="rows"):
    """Apply `overrides` to the first row, assert that the refresh fails, return the differences."""

    def compute_with_corruption(workspace):
        result = module.compute(workspace)
        result[table][0] |= overrides
        return result

    compute_with_corruption.__module__ = module.__name__
    publish_result = publishing.refresh_aggregate(
        replace(module.AGGREGATE, compute=compute_with_corruption), pipeline.settings
    )
    assert (publish_result.status, publish_result.publication) == ("failed", None)
    return publish_result.differences
