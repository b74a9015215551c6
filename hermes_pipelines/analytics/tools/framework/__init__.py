"""Declare and discover tools, validate and resolve their arguments, and run their SQL."""
