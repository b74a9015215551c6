import click

from hermes_pipelines.cli.options import api_port_option, ui_port_option


@click.command()
@ui_port_option
@api_port_option
def command(port: int, api_port: int) -> None:
    """Run everything until Ctrl-C: the Dagster UI and daemon, and the query service."""
    from hermes_pipelines.cli import up
    from hermes_pipelines.settings import load_settings

    up.run_services(load_settings(), port, api_port)
