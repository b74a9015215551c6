import re
from pathlib import Path

import dagster as dg
import pytest
from click.testing import CliRunner

from hermes_pipelines.cli.commands import show
from hermes_pipelines.defs import tags
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations import approval
from hermes_pipelines.review import job_loader
from hermes_pipelines_tests.defs.fake_daemon import FakeDaemon
from hermes_pipelines_tests.fake_llm_server import ToolCallReply
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.review.fake_website import ARTICLE_HTML, serve_website
from hermes_pipelines_tests.review.review_harness import make_verdict_json

EXAMPLE_JOB_YAML = (Path(__file__).parents[2] / "examples" / "news-digest.yaml").read_text()


def make_citing_response(fact_pattern, draft):
    """Return a scripted response that cites the fact in the prompt that matches `fact_pattern`."""
    return lambda request: draft.format(
        re.search(rf"(\{{F\d+\}}) .*{fact_pattern}", request.text)[1]
    )


def test_example_job_reads_page_removes_filler_and_awaits_approval(harness, llm_server, settings):
    with serve_website(story=ARTICLE_HTML) as news_site:
        hosts = f'["{news_site.host}"]'
        harness.write_job_file(re.sub(r"\[www.*\]", hosts, EXAMPLE_JOB_YAML), "news-digest.yaml")
        llm_server.queue_replies(
            "maker",
            ToolCallReply("read_page", {"url": f"{news_site.url}/story"}),
            ToolCallReply("write_file", {"name": "notes/covered.md", "text": "Acme"}),
            "Sales were $900 million.",
            make_citing_response("40 million", "It is worth noting that anvils sell: {}"),
            lambda request: (
                re.search(r"anvils sell: .*", request.text)[0].capitalize().replace("{f", "{F")
            ),
        )
        llm_server.queue_replies("checker", make_verdict_json(9, rubric="article"))
        assert harness.run_job("news_digest")["status"] == "held"

    assert llm_server.get_requests("maker")[0].tools == [
        "list_files",
        "read_file",
        "read_page",
        "write_file",
    ]
    assert llm_server.get_requests("checker")[0].tools == []
    assert llm_server.get_requests("checker")[0].text.count("</facts>") == 1
    assert (settings.data_dir / "jobs/news_digest/notes/covered.md").read_text() == "Acme"
    approval.approve_output(settings, "news_digest")
    assert harness.read_published("briefing:news_digest")["scores"]["phone readability"] == 9
    output = CliRunner().invoke(show.command, ["news_digest"]).output
    assert "Anvils sell: “Acme said that its sales rose to $40 million in March" in output
    assert harness.run_job("news_digest")["status"] == "unchanged"


def test_failed_job_saves_no_note_and_show_reports_nothing_published(harness, llm_server, settings):
    harness.write_job_file("prompt: Hi\ntools: {files: true}")
    note = ToolCallReply("write_file", {"name": "notes/covered.md", "text": "Acme"})
    llm_server.queue_replies("maker", note, *["Sales were $900 million."] * 3)
    assert harness.run_job("digest")["status"] == "failed"
    assert not (settings.data_dir / "jobs/digest/notes/covered.md").exists()
    result = CliRunner().invoke(show.command, ["digest"])
    assert "digest has published nothing yet" in f"{result.output}{result.exception}"


def test_draft_is_validated_after_filler_removal(harness, llm_server):
    harness.seed_aggregates()
    harness.write_job_file("prompt: Hi\ninputs: world_pe_aggregation\nfiller: remove\nlanguage: zh")
    llm_server.queue_replies("maker", "综上所述,{F1}。", "{F1},约为往年的两倍。", "{F1}。")
    llm_server.queue_replies("checker", make_verdict_json(9))
    assert harness.run_job("digest")["rounds"] == 2
    assert (
        "市盈率在文件companies.csv中为21.75"
        in harness.read_published("briefing:digest")["markdown"]
    )


def test_user_job_uses_files_commands_and_diagrams_with_model_overrides(
    harness, llm_server, settings
):
    (settings.ensure_directory("jobs", "digest") / "desk.txt").write_text(
        "We hold 12 bonds. Key: planted-key"
    )
    harness.write_job_file(
        "prompt: Hi\ninputs: [desk.txt]\nmodels: {maker: 'openai:big', checker: 'openai:small'}\n"
        "tools: {diagram: true, commands: {rate: [echo, The rate is 4.25%]}}"
    )
    llm_server.queue_replies(
        "big",
        ToolCallReply("run_command", {"name": "ls"}),
        ToolCallReply("run_command", {"name": "rate"}),
        ToolCallReply(
            "draw_diagram", {"name": "flow", "boxes": ["We hold 13 bonds"], "arrows": []}
        ),
        ToolCallReply(
            "draw_diagram", {"name": "flow", "boxes": ["Desk", "{F1}"], "arrows": [[0, 1]]}
        ),
        "{F1}\n\n{F2}",
    )
    llm_server.queue_replies("small", make_verdict_json(9))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERMES_API_TOKEN", "planted-key")
        text = harness.run_job("digest")["text"]
    assert "“We hold 12 bonds.” (desk.txt)\n\n“The rate is 4.25%” (rate)" in text
    assert llm_server.get_requests("big")[-1].text.count("Rejected:") == 2
    assert "planted-key" not in llm_server.get_requests("big")[-1].text
    assert "We hold 12 bonds" in harness.get_report_path("flow.drawio", "digest").read_text()


@pytest.mark.extended
def test_query_tool_reads_graph_through_query_agent(harness, llm_server, pipeline):
    pipeline.load_filing(build_holding(1234.5))
    asset_job = build_definitions().resolve_implicit_global_asset_job_def()
    asset_job.execute_in_process(asset_selection=[dg.AssetKey("holdings_graph")])
    harness.write_job_file("prompt: Hi\ntools: {query: true}")
    total_query = (
        "MATCH ()-[h:HOLDS]->() WHERE h.value_usd > 10 RETURN sum(h.value_usd) AS value_usd"
    )
    calls = [
        ToolCallReply("query_graph", {"cypher": text})
        for text in ("MATCH (f) DELETE f", total_query)
    ]
    calls.append(ToolCallReply("fund_holdings", {"fund": "Acme Fund"}))
    llm_server.queue_replies("maker", *calls, "In all: {F1}\n\nLargest: {F2}")
    llm_server.queue_replies("checker", make_verdict_json(9))
    text = harness.run_job("digest")["text"]
    assert "“value usd: 1,234.50”" in text
    assert "“fund name: Acme Fund; as of: 2025-03-31; security id: US0378331005" in text
    assert llm_server.get_requests("maker")[-1].text.count("Rejected:") == 1


@pytest.mark.parametrize(
    ("budget", "expected_request_count"), [("tool_calls: 2", 3), ("tokens: 200", 2)]
)
def test_user_job_stops_when_budget_is_exceeded(
    harness, llm_server, budget, expected_request_count
):
    harness.write_job_file(f"prompt: Hi\ntools: {{files: true}}\nbudget: {{{budget}}}")
    llm_server.queue_replies("maker", *[ToolCallReply("list_files")] * 9)
    unit, _, amount = budget.replace("_", " ").partition(": ")
    assert f"budget of {amount} {unit}" in harness.run_job("digest")["detail"]
    assert len(llm_server.requests) == expected_request_count


def test_invalid_job_file_fails_only_its_asset_and_schedules_are_running(harness):
    harness.write_job_file(EXAMPLE_JOB_YAML, "news-digest.yaml")
    harness.write_job_file("prompt: [oops", "broken.yaml")
    harness.write_job_file("prompt: Hi\nschedule: mornings", "late.yml")
    invalid_names = (
        "holdings_graph",
        "news_digest",
        "news_digest_job",
        "context",
        "class",
        "新闻",
        "1st",
    )
    for name in invalid_names:
        harness.write_job_file("prompt: Hi", f"{name}.yaml")

    definitions = build_definitions()
    dg.Definitions.validate_loadable(definitions)
    names = {key.to_user_string() for key in definitions.resolve_all_asset_keys()}
    assert {"market_briefing", "news_digest", "broken", "late"} < names
    assert sum(name.startswith("misnamed_job_") for name in names) == len(invalid_names)
    schedule = definitions.resolve_schedule_def("news_digest_schedule")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    [request] = FakeDaemon(definitions).evaluate_schedule(schedule.name)
    assert request.tags.items() >= tags.build_owner_tags(harness.pipeline.settings).items()

    for path in job_loader.list_job_files(harness.pipeline.settings):
        if path.stem in invalid_names:
            path.unlink()
    assert "broken.yaml is invalid: line 1" in harness.run_job("broken")["detail"]
    assert "HERMES_MAKER_MODEL" in harness.run_job("news_digest")["detail"]


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("", "must contain a mapping of fields"),
        ("title: A", "missing required field `prompt`"),
        ("prompt: A\npromt: B", "unknown field `promt`"),
        ("prompt: A\nPrompt: B", "line 2: `Prompt` is repeated"),
        ("prompt: A\ninputs: [notional]", "notional_aggregation"),
        ("prompt: A\nrubric: {hook: Good}", "5 dimensions, not 1"),
        ("prompt: A\ntools: {web: ['https://a.test/']}", "tools.web"),
        ("prompt: A\nlevel: 4", "`level` must be one of L1, L2, L3"),
        ("prompt: A\ntimezone: Mars", "`timezone` must be a name"),
        ("prompt: A\nchannels: ['tgram://token']", "not URLs"),
        ("prompt: !!python/name:len", "line 1"),
        pytest.param("prompt: " + "[" * 600, "nested too deeply", id="deep"),
        pytest.param("#" * 100_001, "larger than", id="large"),
    ],
)
def test_load_job_config_error_names_file_and_cause(tmp_path, text, expected_error):
    (path := tmp_path / "job.yaml").write_text(text)
    with pytest.raises(InvalidDataError, match=rf"job\.yaml.*{re.escape(expected_error)}"):
        job_loader.load_job_config(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_load_job_config_normalizes_case_line_endings_and_encoding(tmp_path, encoding):
    (path := tmp_path / "job.yaml").write_text("prompt: 你好\nlevel: L2\nchannels: [a, b]", "utf-8")
    expected_config = job_loader.load_job_config(path)
    path.write_text("\r\nPrompt: 你好\r\nLevel: l2\r\ntools:\r\nchannels: a, b\r\n", encoding)
    assert job_loader.load_job_config(path) == expected_config
