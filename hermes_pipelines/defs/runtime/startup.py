"""Garbage collector tuning for start-up."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeze_gc_after_import() -> Iterator[None]:
    """Disable garbage collection in the block, then exempt all existing objects from it.

    Rescanning Dagster's long-lived objects, including at exit, takes a third of a short run.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
