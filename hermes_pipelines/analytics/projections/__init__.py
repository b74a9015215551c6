"""Projections of the lake for ad hoc queries: the graph and the documents.

Like an aggregate, each is staged, checked and only then published.
"""
