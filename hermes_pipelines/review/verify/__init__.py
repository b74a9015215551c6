"""Validate drafts deterministically, before the Checker. No score overrides a failure."""

from hermes_pipelines.review.verify.draft import find_supporting_facts, validate_draft

__all__ = ["find_supporting_facts", "validate_draft"]
