"""Read each source format into the tables of `schemas.py`, and load them into the lake.

Readers only report what a file contains. Interpreting the values belongs to `analytics/`.
"""

READER_VERSION = 2
"""Increment when a reader's output changes for the same file; the next run re-reads all files."""
