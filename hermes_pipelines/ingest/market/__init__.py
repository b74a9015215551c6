"""Parsers for company tables and index histories. The entry point is `reader`."""
