"""Implement the Maker's tools.

A tool is disabled unless the job lists it, and raises InvalidDataError for invalid input.
"""
