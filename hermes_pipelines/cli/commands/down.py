import click


@click.command()
def command() -> None:
    """Stop all running services. No data is deleted."""
    from hermes_pipelines.operations.processes import stop_all_processes
    from hermes_pipelines.settings import load_settings_lenient, read_environment

    settings, _ = load_settings_lenient(read_environment())
    stopped_services = stop_all_processes(settings)
    click.echo(
        f"Stopped: {', '.join(stopped_services)}." if stopped_services else "Nothing was running."
    )
