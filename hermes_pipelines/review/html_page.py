"""Render an approved draft as a self-contained HTML page."""

import re
from collections import defaultdict
from html import escape
from pathlib import Path
from string import Template

from markdown_it import MarkdownIt

from hermes_pipelines.review.state import ReviewState


def render_html_page(review: ReviewState, heading: str, draft: str, footer: str) -> str:
    """Render `draft`, placing each chart in the section that cites its aggregate most often."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    sections = re.split(r"(?m)^(?=## )", draft)
    charts_by_section = defaultdict(list)
    for source, svg in review.charts.items():
        citation_counts = [
            sum(fact.source == source for fact in review.registry.get_cited_facts(section))
            for section in sections
        ]
        section_index = max(range(len(sections)), key=lambda index: (citation_counts[index], index))
        charts_by_section[section_index].append(f"<figure>{svg}</figure>")
    parts = [markdown.render(heading)]
    for section_index, section in enumerate(sections):
        parts += [
            markdown.render(review.render_citations(section)),
            *charts_by_section[section_index],
        ]
    body = "\n".join(parts).replace("<table>", '<div class="wide"><table>')
    return Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).substitute(
        language=review.job.language,
        title=escape(review.job.title),
        body=body.replace("</table>", "</table></div>"),
        footer=markdown.render(footer),
    )
