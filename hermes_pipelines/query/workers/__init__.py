"""Warm worker processes that isolate queries, so that a crash or a runaway fails one task.

They are plain subprocesses, because `multiprocessing` would rerun the caller's main script.
"""
