"""Provide storage: raw files, the lake, Redis, the graph and documents.

Nothing in this package parses a user's file or computes an aggregate.
"""
