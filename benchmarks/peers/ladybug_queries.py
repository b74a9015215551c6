"""Time graph queries on release 0.1.0: `python -P ladybug_queries.py REQUESTS RESULTS REPEATS`.

PYTHONPATH must name a checkout of that release. The calls below are its interface, not today's.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

_ROW_LIMIT = 10_000


def main(requests_path: Path, results_path: Path, repeats: int) -> None:
    reader_module, tools, settings = (
        import_module(f"hermes_pipelines.{name}")
        for name in ("query.graph.reader", "query.graph.tools", "settings")
    )
    reader, results = reader_module.GraphReader(settings.load_settings()), {}
    for name, (text, params) in json.loads(requests_path.read_text()).items():
        query = tools.expand(text, params, _ROW_LIMIT) if text in tools.TOOLS else (text, params)
        durations = []
        for _ in range(repeats):
            start = time.perf_counter()
            reader.run(*query, row_limit=_ROW_LIMIT, byte_limit=10**9, timeout=600, task_id="")
            durations.append(time.perf_counter() - start)
        results[name] = min(durations)
    results_path.write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
