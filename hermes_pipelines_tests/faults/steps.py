"""The steps that the fault injection tests kill, and readers of their output."""

import json
from uuid import uuid4

from hermes_pipelines.analytics import publishing
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.analytics.projections import documents, graph
from hermes_pipelines.ingest import loader
from hermes_pipelines.operations.state.job_record import open_job_record
from hermes_pipelines.operations.supervision import supervise_step
from hermes_pipelines.query.graph.reader import GraphReader
from hermes_pipelines.stores import published
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.redis_connection import connect_redis

AGGREGATES = ("notional_aggregation", "asset_holdings_trend")
KEY_PAIR = ("pair", "pair:meta")


def _run_supervised(settings, job_name, run_job):
    with supervise_step(settings, job_name, uuid4().hex, concurrency_group="main") as attempt:
        result = run_job()
        assert result.status in ("published", "unchanged"), result.detail
        attempt.finish_run(result.status, result.detail)


def load_filing(settings, path):
    loader.reconcile_lake(settings)
    assert all(report.source for report in loader.load_files([path], settings))


def refresh_aggregates(settings, _):
    for name in AGGREGATES:
        _run_supervised(
            settings,
            name,
            lambda name=name: publishing.refresh_aggregate(discover_aggregates()[name], settings),
        )


def refresh_projections(settings, _):
    _run_supervised(settings, "holdings_graph", lambda: graph.refresh_graph(settings))
    _run_supervised(settings, "fund_documents", lambda: documents.refresh_documents(settings))


def write_state(settings, _):
    for number in range(20):
        with open_job_record(settings, AGGREGATES[0]) as record:
            record.state.add_idempotency_key("note", f"{uuid4().hex}-{number}")


def publish_key_pair(settings, _):
    with connect_redis(settings) as redis:
        for _ in range(100):
            value = uuid4().hex.encode()
            publication = published.Publication(
                "pair", 1, "v", dict.fromkeys(KEY_PAIR, value * 1000)
            )
            published.publish_atomically(redis, publication, lambda: 1)


STEPS = (load_filing, refresh_aggregates, refresh_projections, write_state, publish_key_pair)


def signal_and_run_step(step, settings, path, start_connection):
    start_connection.send(True)
    step(settings, path)


def read_published_totals(redis):
    payloads = (json.loads(redis.get(f"pre_agg:{name}")) for name in AGGREGATES)
    return [sum(row["market_value_usd"] for row in payload["rows"]) for payload in payloads]


def read_graph_total(settings):
    reader = GraphReader(settings)
    try:
        query = "MATCH (:Fund)-[:FILED]->(:Filing)-[h:HOLDS]->() RETURN sum(h.value_usd) AS total"
        result = reader.run_query(
            query, {}, row_limit=9, byte_limit=999, timeout_secs=60, task_id="test"
        )
    finally:
        reader.close()
    return result.rows[0]["total"]


def count_lake_positions(settings):
    return sum(
        period.position_count for period in read_snapshot(settings).manifest.periods.values()
    )
