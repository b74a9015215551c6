"""Expose a job's enabled tools to the Maker, and register their results as facts."""

import functools
import re
from collections.abc import Callable

from pydantic_ai import Tool

from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool
from hermes_pipelines.analytics.tools.framework.json_schema import (
    build_parameters_schema,
    describe_tool,
)
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.review import job_loader
from hermes_pipelines.review.facts import quotes
from hermes_pipelines.review.facts.registry import CitableFact, format_fact_list
from hermes_pipelines.review.maker import wrap_in_tag
from hermes_pipelines.review.state import ReviewState
from hermes_pipelines.review.tools import commands, diagrams, queries, web
from hermes_pipelines.review.tools.files import JobDirectory
from hermes_pipelines.settings import Settings


class MakerToolset:
    """The Maker's tools. Each tool method's name, parameters and docstring are sent to the LLM."""

    def __init__(
        self, review: ReviewState, settings: Settings, execute_query: queries.TaskExecutor
    ) -> None:
        self._execute_query = execute_query
        self._review, self._settings, self._config = review, settings, review.job.tools

    def build_tools(self) -> list[Tool[None]]:
        config = self._config
        candidates: list[tuple[object, Callable[..., str], str]] = [
            (
                config.query,
                self.query_graph,
                queries.describe_graph_schema() if config.query else "",
            ),
            (config.files, self.list_files, ""),
            (config.files, self.read_file, ""),
            (config.files, self.write_file, ""),
            (config.web, self.read_page, ", ".join(config.web)),
            (config.commands, self.run_command, ", ".join(config.commands)),
            (config.diagram, self.draw_diagram, ""),
        ]
        method_tools: list[Tool[None]] = [
            Tool(
                _return_errors_as_text(tool),
                description=f"{tool.__doc__} {description_suffix}".strip(),
                sequential=True,
            )
            for is_enabled, tool, description_suffix in candidates
            if is_enabled
        ]
        lake_tools = discover_tools().values() if config.query else ()
        return [*method_tools, *map(self._build_lake_tool, lake_tools)]

    def _build_lake_tool(self, tool: LakeTool) -> Tool[None]:
        def call_lake_tool(**params: object) -> str:
            facts, summary = queries.query_tool_facts(tool.name, params, self._execute_query)
            return f"{self._register_facts(facts)}\n{wrap_in_tag('summary', summary)}"

        return Tool.from_schema(
            _return_errors_as_text(call_lake_tool),
            tool.name,
            f"{describe_tool(tool)} Each row becomes a fact.",
            build_parameters_schema(tool),
            sequential=True,
        )

    def query_graph(self, cypher: str) -> str:
        """Read the holdings graph with Cypher. Each row becomes a fact, so name columns well."""
        return self._register_facts(queries.query_facts(cypher, self._execute_query))

    def list_files(self) -> str:
        """List the files in the job's directory."""
        return "\n".join(self._open_job_directory().list_file_names()) or "The directory is empty."

    def read_file(self, name: str) -> str:
        """Read a file in the job's directory. Outside notes/, its sentences become facts."""
        job_directory = self._open_job_directory()
        if job_directory.is_note(name):
            return wrap_in_tag("note", job_directory.read_file(name))
        return self._register_facts(job_directory.read_facts(name))

    def write_file(self, name: str, text: str) -> str:
        """Write a note for later runs. Its name starts with notes/."""
        self._open_job_directory().validate_note(name, text)
        self._review.notes[name] = text
        return "It will be saved when this text passes."

    def read_page(self, url: str) -> str:
        """Read a web page. Its sentences become facts. Only these hosts answer:"""
        final_url, text = web.fetch_page_text(url, self._config.web)
        self._review.visited_urls = sorted({*self._review.visited_urls, url, str(final_url)})
        return self._register_facts(
            quotes.build_text_quotes(text, f"page {final_url}", final_url.host)
        )

    def run_command(self, name: str) -> str:
        """Run a command. Each line that it prints becomes a fact. The names are:"""
        if not (command := self._config.commands.get(name)):
            raise InvalidDataError(f"Unknown command {name!r}.")
        job_directory = job_loader.ensure_job_directory(self._settings, self._review.job)
        output = commands.run_subprocess(command, job_directory, self._config.command_timeout_secs)
        return self._register_facts(
            quotes.build_text_quotes(output, f"command {name}", name, by_line=True)
        )

    def draw_diagram(self, name: str, boxes: list[str], arrows: list[tuple[int, int]]) -> str:
        """Draw a diagram that goes out with the text. An arrow joins two boxes, counted from 0."""
        if not re.fullmatch(r"[\w-]{1,60}", name):
            raise InvalidDataError("A diagram name must be 1 to 60 letters, digits, - or _.")
        if problems := self._review.validate_text("\n\n".join(boxes)):
            raise InvalidDataError(" ".join(problems))
        diagram = diagrams.build_drawio_xml(
            [self._review.render_citations(box) for box in boxes], arrows
        )
        self._review.diagrams[f"{name}.drawio"] = diagram
        if image := diagrams.export_png(diagram):
            self._review.diagrams[f"{name}.png"] = image
        return "Drawn. It is published beside the text, so do not link to it."

    def _open_job_directory(self) -> JobDirectory:
        return JobDirectory(job_loader.ensure_job_directory(self._settings, self._review.job))

    def _register_facts(self, facts: list[CitableFact]) -> str:
        safe_facts = quotes.filter_secret_quotes(facts, self._settings)
        return wrap_in_tag("facts", format_fact_list(self._review.registry.add_facts(safe_facts)))


def _return_errors_as_text(tool: Callable[..., str]) -> Callable[..., str]:
    """Wrap `tool` so that an error is returned to the Maker as text and counts as a call."""

    @functools.wraps(tool)
    def call_tool(*args: object, **kwargs: object) -> str:
        try:
            return tool(*args, **kwargs)
        except (InvalidDataError, OSError) as error:
            return f"Rejected: {error}"

    return call_tool
