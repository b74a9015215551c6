import re

import click

_QUEUES = ("dagster", "maker", "checker")
_DEFAULT_CONCURRENCY = 2


def _parse_autoscale(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"\s*(\d+)\s*,\s*(\d+)\s*", value)
    if not match or int(match[1]) < max(int(match[2]), 1):
        raise click.BadParameter(
            f"Expected MAX,MIN with MAX >= 1 and MAX >= MIN >= 0, such as 4,1. Got {value!r}."
        )
    return int(match[1]), int(match[2])


@click.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(_QUEUES),
    multiple=True,
    default=_QUEUES,
    help="`maker`, `checker`, or `dagster` for all other steps. Repeatable; defaults to all "
    "queues.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    help=f"A fixed number of processes, each executing one step. [default: {_DEFAULT_CONCURRENCY}]",
)
@click.option(
    "--autoscale",
    metavar="MAX,MIN",
    callback=_parse_autoscale,
    help="Grow to MAX processes while steps are queued, and shrink to MIN when idle.",
)
def command(
    queues: tuple[str, ...], concurrency: int | None, autoscale: tuple[int, int] | None
) -> None:
    """Execute the steps of runs that have HERMES_EXECUTOR=celery, until Ctrl-C."""
    if concurrency and autoscale:
        raise click.UsageError("Pass either --concurrency or --autoscale, not both.")
    process_count = concurrency or _DEFAULT_CONCURRENCY
    max_processes, min_processes = autoscale or (process_count, process_count)

    from hermes_pipelines.defs.runtime.workers import worker
    from hermes_pipelines.operations.processes import register_process
    from hermes_pipelines.settings import load_settings

    settings = load_settings()
    with register_process(settings, "worker"):
        worker.run_worker(settings, queues, max_processes, min_processes)
