import click

from hermes_pipelines.cli.options import DEFAULT_API_PORT


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_API_PORT,
    show_default=True,
    help="0 selects any free port.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def command(port: int, host: str) -> None:
    """Run the query agent, and serve HTTP, A2A and MCP, until Ctrl-C."""
    from hermes_pipelines.server import process
    from hermes_pipelines.server.tokens import TokenRole, describe_token_source
    from hermes_pipelines.settings import load_settings

    settings = load_settings()

    def print_addresses(url: str) -> None:
        click.echo(f"Serving at     {url}")
        click.echo(f"Token in       {describe_token_source(settings, TokenRole.FULL)}")
        click.echo(f"Read-only one  {describe_token_source(settings, TokenRole.READER)}")

    process.run_server(settings, host, port, print_addresses)
