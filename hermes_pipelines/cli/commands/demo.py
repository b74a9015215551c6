import click

from hermes_pipelines.cli.options import api_port_option, ui_port_option


@click.command()
@click.option("--no-ui", is_flag=True, help="Stop after printing the tables.")
@ui_port_option
@api_port_option
def command(no_ui: bool, port: int, api_port: int) -> None:
    """Run the full pipeline on generated sample data.

    The demo uses its own data directory and stores, and ignores all other settings.
    """
    from hermes_pipelines.cli import demo, up

    with demo.open_demo_environment() as settings:
        if not demo.run_demo(settings):
            raise SystemExit(1)
        if not no_ui:
            click.echo("\nStarting the UI...")
            up.run_services(settings, port, api_port)
