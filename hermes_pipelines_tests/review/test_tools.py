import os
import sys
from xml.etree import ElementTree

import httpx
import psutil
import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.review.tools import commands, diagrams, queries, web
from hermes_pipelines.review.tools.files import JobDirectory
from hermes_pipelines_tests.review.fake_website import ARTICLE_HTML, serve_website
from hermes_pipelines_tests.servers import wait_until


def test_fetch_page_text_follows_redirects_between_allowed_hosts():
    with (
        serve_website(story=ARTICLE_HTML) as news_site,
        serve_website(go=f"{news_site.url}/story") as portal,
    ):
        final_url, text = web.fetch_page_text(f"{portal.url}/go", [portal.host, news_site.host])
    assert final_url == f"{news_site.url}/story"
    assert "sales rose to $40 million" in text
    assert "track(99)" not in text


def test_fetch_page_text_never_requests_unlisted_host_even_by_redirect():
    with (
        serve_website(story=ARTICLE_HTML) as unlisted_site,
        serve_website(go=f"{unlisted_site.url}/story") as allowed_site,
    ):
        for url in (f"{unlisted_site.url}/story", f"{allowed_site.url}/go"):
            with pytest.raises(InvalidDataError, match="not an allowed host"):
                web.fetch_page_text(url, [allowed_site.host])
    assert unlisted_site.requested_paths == []


@pytest.mark.parametrize(
    ("page", "expected_error"), [("loop", "302"), ("gone", "404"), ("big", "bytes")]
)
def test_fetch_page_text_rejects_redirect_loop_missing_or_oversized_page(page, expected_error):
    with (
        serve_website(loop="/loop", big="x" * 6_000_000) as news_site,
        pytest.raises(InvalidDataError, match=expected_error),
    ):
        web.fetch_page_text(f"{news_site.url}/{page}", [news_site.host])


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://NEWS.test/a", True),
        ("https://a.wire.test/", True),
        ("https://haywire.test/", False),
        ("https://news.test.other.test/", False),
        ("https://news.test@other.test/", False),
        ("https://news.test:8443/", False),
        ("ftp://news.test/", False),
    ],
)
def test_is_allowed_url_matches_full_host_and_port(url, expected):
    assert web.is_allowed_url(httpx.URL(url), ["news.test", "*.wire.test"]) == expected


def test_job_directory_rejects_paths_outside_root(tmp_path):
    (root := tmp_path / "job").mkdir()
    (outside_path := tmp_path / "outside.txt").write_text("private")
    (root / "link.txt").symlink_to(outside_path)
    (root / "notes").symlink_to(tmp_path)
    for name in ("../outside.txt", str(outside_path), "link.txt", "notes/outside.txt"):
        with pytest.raises(InvalidDataError, match="outside the job directory"):
            JobDirectory(root).read_file(name)
        with pytest.raises(InvalidDataError, match="outside the job directory"):
            JobDirectory(root).write_note(name, "changed")
    assert outside_path.read_text() == "private"


@pytest.mark.parametrize(
    ("content", "expected_quotes"),
    [
        ("tenor,yield\n10y,4.1\n", ["tenor: 10y; yield: 4.1"]),
        ("\ufefftenor;yield\r\n\r\n10y;4,1\r\n;\r\n", ["tenor: 10y; yield: 4,1"]),
        ("tenor\tyield\n10y\t4.1\n", ["tenor: 10y; yield: 4.1"]),
        ("ten years,4.1\ntwo years,3.5\n", ["ten years,4.1", "two years,3.5"]),
        ("Rates\ntenor,yield\n10y,4.1\n", ["Rates", "tenor,yield", "10y,4.1"]),
        ("", []),
    ],
)
def test_read_facts_labels_rows_only_if_header_is_unambiguous(tmp_path, content, expected_quotes):
    (tmp_path / "r.csv").write_bytes(content.encode())
    assert [fact.text for fact in JobDirectory(tmp_path).read_facts("r.csv")] == [
        f"“{quote}” (r.csv)" for quote in expected_quotes
    ]


def test_job_directory_never_reads_notes_as_facts(tmp_path):
    job_directory = JobDirectory(tmp_path)
    job_directory.write_note("notes/a.txt", "Sales were $900 million.")
    assert job_directory.read_file("notes/a.txt") == "Sales were $900 million."
    with pytest.raises(InvalidDataError, match="cannot be used as a source of facts"):
        job_directory.read_facts("notes/a.txt")
    with pytest.raises(InvalidDataError, match="only under notes/"):
        job_directory.write_note("notes/../input.txt", "Sales were $900 million.")


@pytest.mark.parametrize("projection", ["42 AS sales", "count(f) * 2 AS funds", "'nine' AS funds"])
def test_query_facts_rejects_literals_in_projection(projection):
    with pytest.raises(InvalidDataError, match="Literals are not allowed"):
        queries.query_facts(f"MATCH (f:Fund) RETURN {projection}", execute_query=None)


def test_run_subprocess_uses_no_shell_and_passes_no_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "planted")
    assert commands.run_subprocess(["echo", "$HOME; ls"], tmp_path, 30) == "$HOME; ls\n"
    assert "planted" not in commands.run_subprocess(["env"], tmp_path, 30)


def test_run_subprocess_enforces_limits_and_kills_child_processes(tmp_path):
    with pytest.raises(InvalidDataError, match="timed out after"):
        commands.run_subprocess(["sleep", "60"], tmp_path, 0.1)
    with pytest.raises(InvalidDataError, match="printed more"):
        commands.run_subprocess([sys.executable, "-S", "-c", "print('x' * 300_000)"], tmp_path, 30)
    child_pid = int(commands.run_subprocess(["sh", "-c", "sleep 60 & echo $!"], tmp_path, 30))

    def has_exited():
        try:
            return psutil.Process(child_pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(has_exited, 30)


def test_diagram_escapes_labels_and_exports_png_if_cli_is_installed(tmp_path, monkeypatch):
    diagram = diagrams.build_drawio_xml(['<b>"A" & B', "C"], [(0, 1)])
    cells = list(ElementTree.fromstring(diagram).iter("mxCell"))
    assert [cell.get("value") for cell in cells if cell.get("vertex")] == ['<b>"A" & B', "C"]
    assert [(cell.get("source"), cell.get("target")) for cell in cells if cell.get("edge")] == [
        ("box0", "box1")
    ]

    fake_drawio = tmp_path / "drawio"
    fake_drawio.write_text(
        '#!/bin/sh\n[ "$1 $2 $3 $4" = "--export --format png --output" ] && cp $6 $5'
    )
    fake_drawio.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert diagrams.export_png(diagram) == diagram
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert diagrams.export_png(diagram) is None
