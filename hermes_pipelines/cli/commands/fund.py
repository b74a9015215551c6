import click


@click.command()
@click.argument("words", metavar="FUND", nargs=-1, required=True)
@click.option("--period", help="A filing's date, month or quarter. Defaults to the latest.")
def command(words: tuple[str, ...], period: str | None) -> None:
    """Show a fund's size, holdings, returns, flows, risk and trades.

    FUND is a ticker, a name, a series id or a share class id.
    """
    from hermes_pipelines.cli.fund_screen import print_fund
    from hermes_pipelines.cli.tool_output import open_tool_caller

    with open_tool_caller() as caller:
        print_fund(caller, " ".join(words), period)
