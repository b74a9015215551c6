import click


@click.command()
@click.argument("fund")
@click.argument("other")
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, help="Securities to list. Default: 20."
)
def command(fund: str, other: str, limit: int) -> None:
    """Show the securities that two funds both hold, and their total overlap.

    FUND and OTHER are tickers, names, series ids or share class ids.
    """
    from hermes_pipelines.cli.comparison_screens import print_overlap
    from hermes_pipelines.cli.tool_output import open_tool_caller

    with open_tool_caller() as caller:
        print_overlap(caller, fund, other, limit)
