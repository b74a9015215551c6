import click


@click.command()
@click.argument("job")
def command(job: str) -> None:
    """Request a run of a job, a hot query or a full `cycle`.

    JOB is pushed to the Redis inbox, where it stays queued until `up` is running.
    """
    from hermes_pipelines.cli.jobs import validate_trigger
    from hermes_pipelines.client import Client

    with Client() as client:
        validate_trigger(client.settings, job)
        client.trigger(job)
    click.echo("Pushed to the inbox. Run `hermes-pipelines status` to see the result.")
