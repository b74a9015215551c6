import click


@click.command()
@click.argument("names", nargs=-1, required=True)
def command(names: tuple[str, ...]) -> None:
    """Remove loaded files from the results.

    Specify a file's name, path or id, or a directory. The raw files move to raw/unloaded/.
    """
    from hermes_pipelines.formatting import replace_control_characters
    from hermes_pipelines.ingest.loader import unload_sources
    from hermes_pipelines.settings import load_settings

    for name in names:
        for source in unload_sources(name, load_settings()):
            click.echo(replace_control_characters(f"unloaded: {source.name} ({source.summary})"))
    click.echo("Run `hermes-pipelines refresh` to update the published values.")
