import click


@click.command()
@click.argument("job", required=False)
@click.option("--json", "as_json", is_flag=True, help="With JOB, only that job's state object.")
def command(job: str | None, as_json: bool) -> None:
    """Show health and freshness. Exits 1 if operator action is required."""
    import msgspec

    from hermes_pipelines.cli.jobs import validate_job_name
    from hermes_pipelines.cli.status_screen import print_health
    from hermes_pipelines.operations.monitoring.health import check_health
    from hermes_pipelines.operations.state.job_record import list_job_names
    from hermes_pipelines.settings import load_settings_lenient, read_environment

    settings, settings_error = load_settings_lenient(read_environment())
    if job:
        validate_job_name(settings, job)
    health = check_health(settings, [job] if job else list_job_names(settings), settings_error)
    if as_json:
        document = health.job_to_json(health.jobs[0]) if job and health.jobs else health.to_json()
        click.echo(msgspec.json.format(msgspec.json.encode(document)))
    else:
        print_health(health)
    if health.problems:
        raise SystemExit(1)
