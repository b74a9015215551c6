import click


@click.command()
def command() -> None:
    """Make this data directory the owner of the Redis database in REDIS_URL.

    The previous owner can no longer publish there. Its keys remain until the next refresh.
    """
    from hermes_pipelines.operations.publishing import claim_redis_database
    from hermes_pipelines.settings import load_settings
    from hermes_pipelines.stores.redis_connection import get_redacted_url

    settings = load_settings()
    previous_owner = claim_redis_database(settings)
    click.echo(f"{settings.data_dir} owns the Redis database at {get_redacted_url(settings)}.")
    if previous_owner:
        click.echo(
            f"The previous owner was {previous_owner}. To replace its keys, run "
            "`hermes-pipelines resume --all` and `hermes-pipelines refresh`."
        )
