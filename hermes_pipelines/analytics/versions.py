"""Fingerprint the code of an aggregate, to decide whether a cached result is still valid."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hermes_pipelines.stores.lake.manifest import compute_fingerprint

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_WORKSPACE_MODULE = Path(__file__).with_name("workspace.py")
# These decide whether and when a result is published, never what it contains.
_IGNORED_MODULE = re.compile(r"hermes_pipelines\.(operations|settings|errors)\b")
# A regular expression, since parsing every dependency would slow down each unchanged run.
_IMPORT = re.compile(r"^\s*(?:from (\.*[\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)


def get_module_path(function: Callable[..., Any]) -> Path:
    return Path(sys.modules[function.__module__].__file__ or "")


@cache
def compute_code_version(module_path: Path) -> str:
    return compute_fingerprint([path.read_bytes() for path in find_dependencies(module_path)])


def find_dependencies(module_path: Path) -> list[Path]:
    """List the module, the project modules that it imports transitively, and their data files.

    A package's `__init__.py` stands for all its modules. The workspace is always a dependency.
    """
    is_package = module_path.stem == "__init__"
    pending = [
        _WORKSPACE_MODULE,
        *(module_path.parent.glob("*.py") if is_package else [module_path]),
    ]
    dependencies: set[Path] = set()
    while pending:
        if (path := pending.pop()) not in dependencies:
            source = path.read_text(encoding="utf-8")
            dependencies |= {path, *_find_data_files(path, source)}
            pending += _find_imported_modules(path, source)
    return sorted(dependencies)


def _find_data_files(module_path: Path, source: str) -> Iterator[Path]:
    """Yield the files beside the module or in `sql/` that it names or that start with its name."""
    for pattern in ("*.*", "sql/*.sql"):
        for path in module_path.parent.glob(pattern):
            is_used = path.name in source or path.name.startswith(module_path.stem)
            if is_used and path.suffix != ".py" and path.is_file():
                yield path


def _find_imported_modules(module_path: Path, source: str) -> Iterator[Path]:
    for package, imported in _IMPORT.findall(source):
        for name in re.findall(r"(?:^|[(,])\s*([\w.]+)", re.sub(r"#.*", "", imported)):
            # In `from package import name`, `name` is a submodule or an attribute of `package`.
            qualified_name = f"{package}.{name}" if package.strip(".") else package + name
            paths = (_resolve_module(module_path, module) for module in (qualified_name, package))
            if path := next(filter(None, paths), None):
                yield path


def _resolve_module(importer_path: Path, module_name: str) -> Path | None:
    """Locate a module of this project or of the importer's own package, without importing it."""
    if not module_name or _IGNORED_MODULE.match(module_name):
        return None
    parts = module_name.lstrip(".").split(".")
    if relative_level := len(module_name) - len(module_name.lstrip(".")):
        base = importer_path.parents[relative_level - 1].joinpath(*parts)
    else:
        packages = (_PACKAGE_DIRECTORY, *importer_path.parents)
        if not (root := next((path for path in packages if path.name == parts[0]), None)):
            return None
        base = root.joinpath(*parts[1:])
    return next(filter(Path.is_file, (base / "__init__.py", base.with_suffix(".py"))), None)
