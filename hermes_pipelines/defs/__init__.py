"""Dagster definitions: assets, checks, jobs, schedules, sensors and resources.

Asset bodies are thin wrappers. Computation and storage belong to the lower layers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hermes_pipelines.defs.build import build_definitions

__all__ = ["build_definitions"]


def __getattr__(name: str) -> Any:
    """Import `build_definitions` on first use, so that light submodules do not load Dagster."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.build"), name)
