import json
import math
import shutil
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from hermes_pipelines.errors import FatalError, InvalidDataError, ServiceDown
from hermes_pipelines.operations.error_classification import EscalationError
from hermes_pipelines.operations.monitoring import alerts, metrics
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores import published, query_metrics
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.helpers import (
    JOB_NAME,
    run_failing_job,
    run_step,
    run_successful_job,
)
from hermes_pipelines_tests.servers import find_free_port, is_listening, wait_until

RULES_FILE = Path(__file__).parents[3] / "deploy" / "alerts.yml"


def scrape_metrics(settings):
    families = text_string_to_metric_families(metrics.render_metrics(settings).decode())
    return {
        (sample.name.removeprefix("hermes_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def exceed_all_thresholds(settings):
    for _ in range(4):
        run_failing_job(settings, EscalationError("Given up."))
    helpers.get_state_path(settings).write_text("")
    for _ in range(4):
        with run_step(settings, run_id="r", can_retry=lambda _: True):
            raise ServiceDown("Down.")
    with run_step(settings, run_id="r") as attempt:
        attempt.record_maker_call("maker", 301)
        attempt.record_checker_verdict("checker", False)
        raise FatalError("Broken.")


def test_run_counters_include_exited_processes(settings):
    workers = [
        helpers.start_script("run_successful_job(settings); run_failing_job(settings, KeyError())")
        for _ in range(2)
    ]
    assert [worker.wait() for worker in workers] == [0, 0]
    run_successful_job(settings, "unchanged")
    samples = scrape_metrics(settings)
    counts = [samples[f"run_{name}_total", JOB_NAME] for name in ("count", "success", "fail")]
    assert counts == [5, 3, 2]


def test_llm_metrics_expose_latency_histogram_and_pass_rate(settings):
    with run_step(settings) as attempt:
        for latency_secs, passed in ((0.5, False), (5, True), (400, True), (900, True)):
            attempt.record_maker_call("maker", latency_secs)
            attempt.record_checker_verdict("checker", passed)
        attempt.finish_run("published", "")
    samples = scrape_metrics(settings)
    buckets = [
        samples["maker_latency_seconds_bucket", JOB_NAME, bound]
        for bound in ("1.0", "5.0", "300.0", "+Inf")
    ]
    assert (buckets, samples["maker_latency_seconds_sum", JOB_NAME]) == ([1, 2, 2, 4], 1305.5)
    assert samples["checker_pass_rate", JOB_NAME] == 0.75


def test_key_age_is_exposed_for_each_published_key(settings, redis):
    an_hour_ago = (datetime.now(UTC) - timedelta(hours=1)).isoformat(timespec="seconds")
    envelope = json.dumps({"generated_at": an_hour_ago}).encode()
    values = {"object": envelope, "array": b"[]", "array:meta": envelope, "lost": envelope}
    run_successful_job(settings)
    published.publish_atomically(redis, published.Publication(JOB_NAME, 0, "v", values), lambda: 0)
    redis.delete("lost")
    ages = {
        key[1]: age for key, age in scrape_metrics(settings).items() if key[0] == "key_age_seconds"
    }
    expected_age = pytest.approx(3660, abs=60)
    assert ages == {"object": expected_age, "array": expected_age, "lost": math.inf}


def test_query_metrics_expose_hit_rate_and_latency(settings, redis):
    counts = {"hits": 3, "misses": 1, query_metrics.get_bucket_field(0.2): 1, "latency_secs": 0.2}
    redis.hset(query_metrics.METRICS_KEY, mapping=counts)
    samples = scrape_metrics(settings)
    assert (samples["cache_hit_rate",], samples["queries_total", "hit"]) == (0.75, 3)
    assert [samples["query_latency_seconds_bucket", bound] for bound in ("0.1", "0.5")] == [0, 1]


def test_job_metrics_are_served_while_redis_is_down(monkeypatch):
    monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{find_free_port()}")
    run_failing_job(settings := load_settings(), InvalidDataError("x"))
    samples = scrape_metrics(settings)
    assert (samples["redis_up",], samples["run_fail_total", JOB_NAME]) == (0, 1)


def test_alert_rules_file_matches_notifier_thresholds_and_metrics(settings):
    exceed_all_thresholds(settings)
    rules = [rule["expr"] for rule in yaml.safe_load(RULES_FILE.read_text())["groups"][0]["rules"]]
    assert rules == [
        f"hermes_run_fail_last_day > {alerts.MAX_FAILURES_PER_DAY}",
        f"hermes_retry_count_last_run > {alerts.MAX_RETRIES_PER_RUN}",
        f"hermes_checker_pass_rate < {alerts.MIN_PASS_RATE}",
        f"hermes_maker_latency_last_run_seconds > {alerts.MAX_MAKER_SECS}",
        "hermes_state_write_corrupt_last_day > 0",
        f"hermes_human_escalation_last_week > {alerts.MAX_ESCALATIONS_PER_WEEK}",
    ]
    samples = scrape_metrics(settings)
    values = [samples[rule.split()[0].removeprefix("hermes_"), JOB_NAME] for rule in rules]
    assert values == [5, 4, 0, 301, 1, 5]


@pytest.mark.extended
@pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is not installed")
def test_alert_rules_fire_in_real_prometheus(settings, tmp_path):
    class MetricsRequestHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", metrics.CONTENT_TYPE)
            self.end_headers()
            self.wfile.write(metrics.render_metrics(settings))

    def get_firing_alerts():
        response = httpx.get(f"http://127.0.0.1:{port}/api/v1/alerts")
        all_alerts = response.json()["data"]["alerts"] if response.is_success else []
        return {alert["labels"]["alertname"] for alert in all_alerts if alert["state"] == "firing"}

    exceed_all_thresholds(settings)
    metrics_server, port = HTTPServer(("127.0.0.1", 0), MetricsRequestHandler), find_free_port()
    threading.Thread(target=metrics_server.serve_forever, daemon=True).start()
    target = {"targets": [f"127.0.0.1:{metrics_server.server_port}"]}
    configuration = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES_FILE)],
        "scrape_configs": [{"job_name": "hermes", "static_configs": [target]}],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(configuration))
    rules = yaml.safe_load(RULES_FILE.read_text())["groups"][0]["rules"]
    expected = {rule["alert"] for rule in rules} | {"HermesJobDropped", "HermesJobFailing"}
    # Debian's build defaults to the paths of its system service.
    paths = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    command = ["prometheus", *paths, f"--web.listen-address=127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            wait_until(lambda: is_listening(port) and get_firing_alerts() == expected)
        finally:
            prometheus.kill()
            metrics_server.shutdown()
