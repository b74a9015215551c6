import re
from pathlib import Path

import click
import pytest

from hermes_pipelines.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def extract_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@parametrize_pages
def test_every_link_resolves(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in extract_anchors(target), f"{file}#{anchor}"


@parametrize_pages
def test_every_documented_command_and_option_exists(page):
    context = click.Context(main)
    for name, arguments in re.findall(
        r"hermes-pipelines ([a-z][a-z-]*)([^`#|\n]*)", page.read_text()
    ):
        command = main.get_command(context, name)
        assert command, name
        if isinstance(command, click.Group) and arguments.split():
            command = command.commands.get(arguments.split()[0], command)
        known_options = {option for param in command.params for option in param.opts} | {"--help"}
        assert set(re.findall(r"(?<= )--[a-z-]+", arguments)) <= known_options, name + arguments


def test_readme_links_to_every_page():
    index_text = (ROOT / "README.md").read_text() + (ROOT / "docs" / "aggregates.md").read_text()
    assert [page.name for page in ROOT.glob("docs/**/*.md") if page.name not in index_text] == []
