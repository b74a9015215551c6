"""Tests of deploy/ and its documentation that need no container engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import click
import dagster as dg
import httpx
import msgspec
import psutil
import pytest
import yaml
from dagster._core.instance.config import dagster_instance_config

from hermes_pipelines import cli
from hermes_pipelines.client import Client
from hermes_pipelines.defs import jobs
from hermes_pipelines.operations import processes
from hermes_pipelines.settings import Settings, load_settings
from hermes_pipelines_tests import servers
from hermes_pipelines_tests.cli_processes import PROCESS_TIMEOUT_SECS, open_dagster_instance
from hermes_pipelines_tests.pipeline_harness import (
    FILING_AGGREGATES,
    assert_rows_match,
    build_holding,
)

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
INSTANCE_CONFIG_PATH = ROOT / "hermes_pipelines" / "defs" / "dagster.yaml"
COMPOSE = (DEPLOY / "compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
HERMES_SERVICES = {
    name: spec for name, spec in SERVICES.items() if spec["image"].startswith("hermes-pipelines:")
}
HELM_VALUES = yaml.safe_load((DEPLOY / "helm" / "values.yaml").read_text())
[CODE_SERVER] = HELM_VALUES["dagster-user-deployments"]["deployments"]
CHART_PODS = [HELM_VALUES["dagsterWebserver"], HELM_VALUES["dagsterDaemon"], CODE_SERVER]
PODS = [
    spec["spec"]["template"]["spec"]
    for spec in HELM_VALUES["extraManifests"]
    if "template" in spec["spec"]
]
CONTAINERS = [container for pod in PODS for container in pod["containers"]]
SETTING_NAMES = {field.encode_name for field in msgspec.structs.fields(Settings)}


@pytest.fixture(autouse=True)
def virtualenv_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def run_shell(script, **options):
    return subprocess.run(
        ["sh", "-ec", script], check=True, stdout=subprocess.PIPE, **options
    ).stdout


def test_containers_do_not_run_as_root():
    final_stage = (DEPLOY / "Dockerfile").read_text().split("\nFROM ")[-1]
    [user] = map(int, re.findall(r"^USER (\d+):", final_stage, re.MULTILINE))
    contexts = [spec["podSecurityContext"] for spec in CHART_PODS]
    contexts += [spec["securityContext"] for spec in PODS]
    assert {context["runAsUser"] for context in contexts} == {user} != {0}
    assert not any("user" in service for service in HERMES_SERVICES.values())


def test_helm_values_grant_no_kubernetes_permissions():
    assert (
        HELM_VALUES["rbacEnabled"]
        is HELM_VALUES["dagster-user-deployments"]["rbacEnabled"]
        is False
    )


def test_compose_requires_every_secret_and_example_sets_none():
    example = dict(re.findall(r"^(\w+)=(.*)", (DEPLOY / ".env.example").read_text(), re.MULTILINE))
    assert set(example.values()) == {""}
    referenced_secrets = re.findall(r"\$\{(\w*(?:PASSWORD|TOKEN))(..)", COMPOSE)
    assert set(referenced_secrets) == {(name, ":?") for name in example}
    for service in SERVICES.values():
        for name, value in service.get("environment", {}).items():
            assert ":?" in value or not re.search("PASSWORD|TOKEN|AUTH|URL", name), name


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.rsplit(":", 2)[0] for port in ports} == {"127.0.0.1"}


def test_every_long_running_service_has_health_check():
    assert [name for name, spec in SERVICES.items() if "healthcheck" not in spec] == [
        "couchbase-init"
    ]


@pytest.mark.parametrize(
    "commands",
    [
        [spec["command"].split() for spec in HERMES_SERVICES.values()],
        [spec["args"] for spec in CONTAINERS],
    ],
    ids=["compose", "helm"],
)
def test_container_commands_parse_and_cover_every_queue(commands):
    root, queues = click.Context(cli.main), []
    for program, name, *arguments in commands:
        if program == "hermes-pipelines":
            parsed = cli.main.get_command(root, name).make_context(name, arguments)
            queues += parsed.params.get("queues", ())
    all_queues = cli.main.get_command(root, "worker").make_context("worker", []).params["queues"]
    assert sorted(queues) == sorted(all_queues)


def test_every_referenced_setting_exists():
    referenced_names = {
        name for service in HERMES_SERVICES.values() for name in service["environment"]
    }
    referenced_names |= {
        variable["name"] for spec in [CODE_SERVER, *CONTAINERS] for variable in spec["env"]
    }
    for path in [*DEPLOY.glob("*.*"), ROOT / "docs/backup.md", ROOT / "docs/deployment.md"]:
        referenced_names |= set(re.findall(r"\bHERMES_[A-Z_]+", path.read_text()))
    assert referenced_names - SETTING_NAMES == {"DAGSTER_PG_PASSWORD"}  # defined by the Helm chart


def test_helm_run_coordinator_and_launcher_match_instance_config():
    instance_config, daemon = (
        yaml.safe_load(INSTANCE_CONFIG_PATH.read_text()),
        HELM_VALUES["dagsterDaemon"],
    )
    queue = daemon["runCoordinator"]["config"]["queuedRunCoordinator"]
    snake_case = {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in queue.items()}
    assert snake_case == instance_config["run_coordinator"]["config"]
    launcher = HELM_VALUES["runLauncher"]["config"]["customRunLauncher"]
    assert "run_launcher" not in instance_config
    assert launcher == {"module": "dagster", "class": "DefaultRunLauncher", "config": {}}
    assert HELM_VALUES["telemetry"] == {"enabled": False}


def test_pods_share_image_and_store_dagster_files_on_shared_volume(tmp_path):
    images = {"{repository}:{tag}".format(**spec["image"]) for spec in CHART_PODS}
    assert len(images | {spec["image"] for spec in CONTAINERS}) == 1
    [mount] = {spec["volumeMounts"][0]["mountPath"] for spec in CHART_PODS + CONTAINERS}
    extra, _ = dagster_instance_config(
        str(tmp_path), overrides=HELM_VALUES["additionalInstanceConfig"]
    )
    logs = HELM_VALUES["computeLogManager"]["config"]["localComputeLogManager"]["baseDir"]
    assert Path(extra["local_artifact_storage"]["config"]["base_dir"]).is_relative_to(mount)
    assert Path(logs).is_relative_to(mount)


def test_entrypoint_replaces_outdated_instance_config(settings):
    home = settings.ensure_directory("dagster")
    (home / "dagster.yaml").write_text("older: true")
    assert run_shell(f"{DEPLOY}/entrypoint.sh printenv DAGSTER_HOME").decode().strip() == str(home)
    assert (home / "dagster.yaml").read_text() == INSTANCE_CONFIG_PATH.read_text()


def test_backup_page_covers_every_directory():
    source = "".join(path.read_text() for path in ROOT.glob("hermes_pipelines/**/*.py"))
    directories = set(re.findall(r'(?:\.ensure_directory\(|data_dir / )"([a-z]+)"', source))
    assert "raw" in directories
    assert directories <= set(re.findall(r"`(\w+)/`", (ROOT / "docs/backup.md").read_text()))


def test_architecture_page_lists_every_private_dagster_import():
    source = "".join(path.read_text() for path in ROOT.glob("hermes_pipelines/**/*.py"))
    imported_modules = set(re.findall(r"(?:from|import) (dagster\._[\w.]+)", source))
    table = re.findall(r"^\| `dagster\._.*", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert set(re.findall(r"`(dagster\._[\w.]+)`", "".join(table))) == imported_modules


def read_backup_script(heading):
    section = (ROOT / "docs/backup.md").read_text().split(f"## {heading}\n")[1]
    return section.split("```sh\n")[1].split("```")[0]


@pytest.mark.extended
def test_backup_page_restores_lost_data_directory(pipeline, settings, tmp_path):
    pipeline.load_filing(build_holding(100), build_holding(20), fund=1)
    pipeline.load_filing(build_holding(3), fund=2)
    unloaded_path = pipeline.load_filing(build_holding(4000), fund=3)
    run_shell(f"hermes-pipelines unload {unloaded_path} && hermes-pipelines refresh")
    run_shell("hermes-pipelines level municipal_debt_summary L2 && hermes-pipelines trigger cycle")
    run_shell(read_backup_script("Back up"), cwd=tmp_path)
    shutil.rmtree(settings.data_dir)
    shutil.rmtree(pipeline.directory)

    run_shell(read_backup_script("Restore"), cwd=tmp_path)

    assert b"L2" in run_shell("hermes-pipelines level municipal_debt_summary")
    with Client() as client:
        assert client.redis.llen(settings.agg_agent_inbox) == 1
        result = client.query("MATCH ()-[h:HOLDS]->() RETURN sum(h.value_usd) AS usd")
        assert result.data == [{"usd": 123}]
        client.redis.flushdb()  # force recomputation from the restored files
    assert sum(pipeline.get_column("market_value_usd")) == 123


def localize_compose_text(text, variables, replacements):
    """Interpolate `variables` as Compose does, then apply local `replacements` to `text`."""
    text = re.sub(r"(?<!\$)\$\{(\w+)[^}]*\}", lambda match: variables[match[1]], text)
    pattern = "|".join(map(re.escape, replacements))
    return re.sub(pattern, lambda match: str(replacements[match[0]]), text).replace("$$", "$")


@pytest.mark.extended
@pytest.mark.timeout(1200)
def test_compose_commands_run_cycle(shared_data, tmp_path, monkeypatch):
    """Run the services as local processes on loopback, with the embedded graph and documents."""
    variables = dict.fromkeys(re.findall(r"\$\{(\w+):\?", COMPOSE), "0123456789abcdef" * 2)
    variables |= {"HERMES_API_READ_TOKEN": "f" * 32, "POSTGRES_PASSWORD": servers.POSTGRES_PASSWORD}
    variables |= {"NEO4J_URI": "", "COUCHBASE_CONNECTION_STRING": ""}
    image = tmp_path / "image"
    image.mkdir()
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.run_postgres_server()).partition("@")[2]
        replacements = {
            port: servers.find_free_port() for port in ("3000", "4000", "6379", "8000")
        } | {
            "@postgres:5432/dagster": f"@{postgres}",
            "@redis:": "@127.0.0.1:",
            "host: code": "host: 127.0.0.1",
            "0.0.0.0": "127.0.0.1",
            "/opt/hermes": image,
            "/data/hermes": tmp_path / "volume",
        }
        shutil.copy(DEPLOY / "entrypoint.sh", image)
        workspace = localize_compose_text(
            (DEPLOY / "workspace.yaml").read_text(), variables, replacements
        )
        (image / "workspace.yaml").write_text(workspace)
        services = yaml.safe_load(localize_compose_text(COMPOSE, variables, replacements))[
            "services"
        ]
        for name, value in (
            services["redis"]["environment"] | services["code"]["environment"]
        ).items():
            monkeypatch.setenv(name, value or "")
        monkeypatch.setenv("AGG_AGENT_INTERVAL_SECS", "999999937")  # one cycle, at the start
        for directory in ("nport", "companies"):
            run_shell(f"hermes-pipelines load {shared_data / directory}")

        def start_service(name, command):
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            process = subprocess.Popen(command, cwd=image, stdout=log, stderr=log)
            # Docker's stop timeout
            stack.callback(processes.stop_processes, [psutil.Process(process.pid)], 10)

            def is_healthy():
                assert process.poll() is None, Path(log.name).read_text()
                check = services[name]["healthcheck"]["test"]
                return subprocess.run(check, shell=True, capture_output=True).returncode == 0

            servers.wait_until(is_healthy, PROCESS_TIMEOUT_SECS)

        start_service("redis", [*services["redis"]["command"], "--bind", "127.0.0.1"])
        for name in HERMES_SERVICES:
            start_service(name, [image / "entrypoint.sh", *shlex.split(services[name]["command"])])

        settings = load_settings()
        instance = stack.enter_context(open_dagster_instance(settings))
        last_stage_filter = dg.RunsFilter(job_name=jobs.BRIEFING_STAGE.job_name)
        servers.wait_until(
            lambda: any(run.is_finished for run in instance.get_runs(last_stage_filter)), 600
        )
        assert [run.is_success for run in instance.get_runs()] == [True] * len(jobs.CYCLE_STAGES)
        assert list(settings.data_dir.glob("dagster/storage/*/market_briefing*"))

        expected = json.loads((shared_data / "expected" / "nport.json").read_text())
        headers = {"Authorization": f"Bearer {variables['HERMES_API_READ_TOKEN']}"}
        for name in FILING_AGGREGATES:
            response = httpx.get(
                f"http://127.0.0.1:{replacements['8000']}/aggregates/{name}", headers=headers
            )
            assert_rows_match(response.json()["rows"], expected[name])
