from typing import Literal

import click

_LEVEL_DESCRIPTIONS = {
    "L1": "it only reports, and makes no external writes",
    "L2": "new output requires `approve`",
    "L3": "it publishes automatically",
}


@click.command()
@click.argument("job")
@click.argument(
    "level", type=click.Choice(list(_LEVEL_DESCRIPTIONS), case_sensitive=False), required=False
)
def command(job: str, level: Literal["L1", "L2", "L3"] | None) -> None:
    """Show or set a job's autonomy level: L3 publishes, L2 requires `approve`, L1 only reports."""
    from hermes_pipelines.cli.jobs import validate_job_name
    from hermes_pipelines.operations import approval
    from hermes_pipelines.operations.state import job_record
    from hermes_pipelines.settings import load_settings

    settings = load_settings()
    validate_job_name(settings, job)
    if level:
        approval.set_autonomy_level(settings, job, level)
    level = job_record.read_job_record(settings, job).state.level
    click.echo(f"{job} is at {level}: {_LEVEL_DESCRIPTIONS[level]}.")
