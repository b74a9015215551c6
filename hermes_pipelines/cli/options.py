"""Options shared by several commands."""

import click

DEFAULT_API_PORT = 8000
PORT_RANGE = click.IntRange(1, 65535)

ui_port_option = click.option(
    "--port", type=PORT_RANGE, default=3000, show_default=True, help="The Dagster UI's port."
)
api_port_option = click.option(
    "--api-port",
    type=PORT_RANGE,
    default=DEFAULT_API_PORT,
    show_default=True,
    help="The query service's port.",
)
