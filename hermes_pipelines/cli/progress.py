"""Progress on stderr: a progress bar on a terminal, otherwise periodic log lines."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from hermes_pipelines.formatting import replace_control_characters
from hermes_pipelines.ingest.reports import ProgressCallback, make_progress_logger


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    if not sys.stderr.isatty():
        yield make_progress_logger(
            lambda line: click.echo(replace_control_characters(line), err=True)
        )
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as ProgressDisplay

    with ProgressDisplay(console=Console(stderr=True), transient=True) as display:
        task_id = display.add_task("Starting", total=1)
        yield lambda description, fraction: display.update(
            task_id, description=escape(replace_control_characters(description)), completed=fraction
        )
