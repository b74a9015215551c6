"""Benchmark graph queries on 5 million holdings beside 0.1.0, and the compiler's overhead."""

import json
import tempfile
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.harness import (
    BenchmarkMeasurement,
    create_sample_data_directory,
    measure_command,
    measure_min_secs,
)
from hermes_pipelines.query.graph.prepared import prepare_query
from hermes_pipelines.query.graph.reader import GraphReader
from hermes_pipelines.query.graph.tools import TOOLS, build_tool_query
from hermes_pipelines.stores.query_database import open_query_database
from hermes_pipelines_tests.query.graph import portfolio

_REPEATS, _OVERHEAD_REPEATS, _ROW_LIMIT = 3, 50, 10_000
_MIN_SPEEDUP, _MAX_SLOWDOWN, _MAX_EXTRA_MS = 6, 1.5, 25
_BASELINE_SCRIPT = Path(__file__).parent / "peers" / "ladybug_queries.py"

_Request = tuple[str, dict[str, Any]]
"""Cypher or a tool's name, and its parameters."""

_MATCH_ISSUERS = "MATCH (x:Filing)-[h:HOLDS]->(:Security)-[:ISSUED_BY]->(i:Issuer)"
_LATEST = "WHERE x.is_latest AND NOT h.is_derivative"
_GROUPINGS: dict[str, _Request] = {
    "Top issuers": (
        f"{_MATCH_ISSUERS} {_LATEST} "
        "RETURN i.name, sum(h.value_usd) AS total ORDER BY total DESC LIMIT 10",
        {},
    ),
    "Sector totals": (
        f"{_MATCH_ISSUERS}-[:IN_SECTOR]->(k:Sector) {_LATEST} RETURN k.name, sum(h.value_usd)",
        {},
    ),
    **{
        f"`country_paths` for the US by {grain}": ("country_paths", {"country": "US", "by": grain})
        for grain in ("path", "issuer")
    },
}
_MATCH_POSITIONS = "MATCH (f:Fund)-[:FILED]->(x:Filing)-[h:HOLDS]->(s:Security)"
_LOOKUPS = {
    "A fund's top holdings": f"{_MATCH_POSITIONS} WHERE f.id = $fund AND x.is_latest "
    "RETURN s.title, h.value_usd ORDER BY h.value_usd DESC LIMIT 10",
    "Holders of a security": f"{_MATCH_POSITIONS} WHERE s.id = $security "
    "RETURN f.name, h.value_usd",
    "Holders of an issuer": f"{_MATCH_POSITIONS}-[:ISSUED_BY]->(:Issuer {{id: $issuer}}) "
    "RETURN f.name, sum(h.value_usd)",
    "Positions by asset type": "MATCH ()-[h:HOLDS]->() RETURN h.asset_type, count(*)",
    "A variable-length path": "MATCH (:Fund {id: $fund})-[*]->(c:Country) RETURN c.code, count(*)",
    "`shortestPath` from a fund to an issuer": "MATCH (a:Fund {id: $fund}), "
    "(b:Issuer {id: $issuer}) MATCH p = shortestPath((a)-[*..6]-(b)) RETURN length(p)",
}
_KEY_QUERIES = (
    "MATCH (f:Fund) RETURN max(f.id) AS fund",
    "MATCH (s:Security)-[:ISSUED_BY]->(i:Issuer) WHERE s.isin IS NOT NULL AND i.lei IS NOT NULL "
    "RETURN s.id AS security, i.id AS issuer ORDER BY security LIMIT 1",
)


def run_benchmark() -> list[BenchmarkMeasurement]:
    with inputs.create_lake(1) as settings, closing(GraphReader(settings)) as reader:
        measure_command(["hermes-pipelines", "refresh", "holdings_graph"], settings)
        keys = {k: v for cypher in _KEY_QUERIES for k, v in _run_request(reader, cypher)[0].items()}
        requests = _GROUPINGS | {name: (cypher, keys) for name, cypher in _LOOKUPS.items()}
        durations = {
            name: measure_min_secs(partial(_run_request, reader, *request), _REPEATS)
            for name, request in requests.items()
        }
    baselines = _measure_baseline(requests)
    return [
        *(_compare_durations(name, secs, baselines.get(name)) for name, secs in durations.items()),
        *_measure_compiler_overhead(),
    ]


def _run_request(
    reader: GraphReader, text: str, params: dict[str, Any] | None = None
) -> list[dict[str, Any]]:
    query = build_tool_query(text, params, _ROW_LIMIT) if text in TOOLS else (text, params)
    return reader.run_query(
        *query, row_limit=_ROW_LIMIT, byte_limit=10**9, timeout_secs=600, task_id=""
    ).rows


def _measure_baseline(requests: dict[str, _Request]) -> dict[str, float]:
    """Return release 0.1.0's seconds by request name, or nothing without BENCHMARK_BASELINE."""
    with inputs.create_baseline_lake() as run_baseline, tempfile.TemporaryDirectory() as directory:
        if not run_baseline:
            return {}
        requests_path, results_path = Path(directory, "requests"), Path(directory, "results")
        requests_path.write_text(json.dumps(requests))
        run_baseline("refresh", "holdings_graph")
        run_baseline(requests_path, results_path, str(_REPEATS), script=_BASELINE_SCRIPT)
        return dict(json.loads(results_path.read_text()))


def _compare_durations(name: str, secs: float, baseline_secs: float | None) -> BenchmarkMeasurement:
    measurement = partial(BenchmarkMeasurement, name, secs * 1000, "ms")
    if baseline_secs is None:
        return measurement()
    baseline_ms = baseline_secs * 1000
    if name in _GROUPINGS:
        return measurement("0.1.0", baseline_ms, "theirs/ours", min_target=_MIN_SPEEDUP)
    max_ratio = max(_MAX_SLOWDOWN, round(1 + _MAX_EXTRA_MS / baseline_ms, 2))
    return measurement("0.1.0", baseline_ms, max_target=max_ratio)


def _measure_compiler_overhead() -> list[BenchmarkMeasurement]:
    """Measure on a tiny graph, where the overhead is largest relative to the engine's time."""
    cypher, params = build_tool_query("country_paths", {"country": "JP"}, _ROW_LIMIT)
    counter = count()
    with (
        create_sample_data_directory() as settings,
        tempfile.TemporaryDirectory() as tables_directory,
    ):
        portfolio.write_embedded_graph(settings, Path(tables_directory))
        with open_query_database(settings) as database:
            sql, sql_parameters, _ = prepare_query(cypher, params).sql_statement
            engine_secs = measure_min_secs(
                lambda: database.connection.execute(sql, sql_parameters).fetchall(),
                _OVERHEAD_REPEATS,
            )
    cases = {
        "a new text": lambda: prepare_query(f"{cypher} // {next(counter)}", params).sql_statement,
        "new parameters": lambda: (
            prepare_query(cypher, params | {"code": str(next(counter))}).sql_statement
        ),
        "a repeat": lambda: prepare_query(cypher, params).sql_statement,
    }
    return [
        BenchmarkMeasurement(
            f"Guard, check and compile `country_paths`: {case}",
            measure_min_secs(operation, _OVERHEAD_REPEATS) * 1000,
            "ms",
            "the engine alone on 99 positions",
            engine_secs * 1000,
        )
        for case, operation in cases.items()
    ]
