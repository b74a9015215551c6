import click


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option(
    "--as",
    "kind",
    type=click.Choice(["security", "issuer"]),
    help="Read TEXT only as a security or only as an issuer.",
)
@click.option("--limit", type=click.IntRange(min=1), default=20, help="Funds to list. Default: 20.")
def command(words: tuple[str, ...], kind: str | None, limit: int) -> None:
    """List the funds that now hold a security or an issuer.

    TEXT is an ISIN, a CUSIP, a ticker, an LEI or an issuer's name.
    """
    from hermes_pipelines.cli.comparison_screens import print_holders
    from hermes_pipelines.cli.tool_output import open_tool_caller

    with open_tool_caller() as caller:
        print_holders(caller, " ".join(words), kind, limit)
