import click


@click.command()
@click.argument("job", required=False)
@click.option(
    "--all", "all_jobs", is_flag=True, help="Resume every job that is demoted or alerting."
)
def command(job: str | None, all_jobs: bool) -> None:
    """Undo a job's pause or its demotion to L1, and clear its alerts.

    --all skips the jobs that an operator has paused.
    """
    from hermes_pipelines.cli.jobs import validate_job_name
    from hermes_pipelines.operations import approval
    from hermes_pipelines.settings import load_settings

    if bool(job) == all_jobs:
        raise click.UsageError("Specify either one job or --all.")
    settings = load_settings()  # Strict: with invalid settings the job would be demoted again.
    if job:
        validate_job_name(settings, job)
    job_names = [job] if job else approval.list_alerting_jobs(settings)
    for job_name in job_names:
        level = approval.resume_job(settings, job_name)
        hint = (
            f" To publish again: `hermes-pipelines level {job_name} L3`." if level == "L1" else ""
        )
        click.echo(f"{job_name} is resumed at {level}.{hint}")
    if not job_names:
        click.echo("No job is demoted to L1 or has an alert.")
