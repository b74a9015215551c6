import click


@click.command()
@click.argument("arguments", metavar="TARGET...", nargs=-1, required=True)
def command(arguments: tuple[str, ...]) -> None:
    """Download an SEC quarter, a fund's filings or index closes, and load them.

    \b
      fetch quarter 2025q4     every filing made in that quarter
      fetch fund S000002839    one fund's filings, by series id or ticker
      fetch indices            the Wilshire 5000 and the main world indices
      fetch indices dax ^GSPC  only these indices
      fetch 2025q4 VOO dax     the short form, in any combination

    The SEC requires a contact address: set SEC_USER_AGENT first.
    """
    from datetime import UTC, datetime

    from hermes_pipelines.cli.output import print_load_reports
    from hermes_pipelines.cli.progress import show_progress
    from hermes_pipelines.errors import InvalidDataError
    from hermes_pipelines.ingest.fetch.fetcher import fetch_targets
    from hermes_pipelines.ingest.fetch.targets import parse_target_arguments
    from hermes_pipelines.settings import load_settings

    now = datetime.now(UTC)
    try:
        targets = parse_target_arguments(arguments, now.date())
    except InvalidDataError as error:
        raise click.UsageError(str(error)) from None
    with show_progress() as progress:
        reports = fetch_targets(targets, load_settings(), now, progress)
    all_loaded = print_load_reports(reports)
    if any(report.status == "loaded" for report in reports):
        click.echo("Run `hermes-pipelines refresh` to publish.")
    if not all_loaded:
        raise SystemExit(1)
