"""Run benchmarks and update their tables: `python -m benchmarks [NAME...]`, all by default.

Each table is in docs/performance.md, between `<!-- name -->` and `<!-- end -->`.
"""

import os
import re
import subprocess
import sys
from importlib import import_module

from benchmarks.harness import PROJECT_ROOT, format_markdown_table

_PERFORMANCE_DOC = PROJECT_ROOT / "docs" / "performance.md"
_TABLE_PATTERN = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def _run_and_update_table(name: str) -> None:
    table = format_markdown_table(import_module(f"benchmarks.{name}").run_benchmark())
    print(f"{name}\n{table}\n", flush=True)
    replacement = f"<!-- {name} -->\n{table}\n<!-- end -->"
    _PERFORMANCE_DOC.write_text(
        _TABLE_PATTERN.sub(
            lambda match: replacement if match[1] == name else match[0],
            _PERFORMANCE_DOC.read_text(),
        )
    )


def main(names: list[str]) -> int:
    available_names = _TABLE_PATTERN.findall(_PERFORMANCE_DOC.read_text())
    if set(names) - set(available_names):
        sys.exit(f"Unknown benchmark name. Choose from: {', '.join(available_names)}.")
    # Without cached bytecode, compile time would inflate the baselines and understate our ratios.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if len(names) == 1:
        _run_and_update_table(names[0])
        return 0
    # Run each in its own process, because a child inherits its parent's peak memory.
    commands = ([sys.executable, "-m", "benchmarks", name] for name in names or available_names)
    return max(subprocess.run(command, check=False).returncode for command in commands)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
