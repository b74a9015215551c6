import click


@click.command()
@click.argument("assets", nargs=-1)
@click.option("--force", is_flag=True, help="Compute the assets again, whatever is cached.")
def command(assets: tuple[str, ...], force: bool) -> None:
    """Materialize ASSETS and their upstream assets now, or all assets by default."""
    from hermes_pipelines.cli.output import print_asset_reports
    from hermes_pipelines.defs.runtime.startup import freeze_gc_after_import

    with freeze_gc_after_import():
        from hermes_pipelines.defs.materialize import UnknownAssetError, materialize_assets

    try:
        reports = materialize_assets(assets, force)
    except UnknownAssetError as error:
        raise click.UsageError(str(error)) from None
    if not print_asset_reports(reports):
        raise SystemExit(1)
