import click


@click.command()
def command() -> None:
    """List the loaded files, with their notes, warnings, exclusions and superseded filings."""
    from hermes_pipelines.formatting import replace_control_characters
    from hermes_pipelines.settings import load_settings
    from hermes_pipelines.stores.lake.manifest import read_snapshot
    from hermes_pipelines.stores.lake.supersession import describe_filing_relations

    settings = load_settings()
    lake = read_snapshot(settings)
    lake.verify_files()
    rejected_files = lake.manifest.rejected_files
    sources, details = lake.manifest.sources.values(), describe_filing_relations(lake)
    for warning in [*lake.list_ties(), *lake.list_discrepancies()]:
        for source_id in set(warning.source_ids):
            details.setdefault(source_id, []).append(f"warning: {warning.message}")
    for file in rejected_files.values():
        details.setdefault(file.id, []).append(f"warning: {file.summary}: {file.cause}")
        if file.id not in lake.manifest.sources:
            line = f"{file.id[:12]}  {file.name}  ({file.summary}: {file.cause})"
            click.echo(replace_control_characters(line))
    for source in sorted(sources, key=lambda source: source.name):
        click.echo(
            replace_control_characters(f"{source.id[:12]}  {source.name}  ({source.summary})")
        )
        for problem in source.exclusions:
            click.echo(replace_control_characters(f"{'':12}  excluded: {problem}"))
        for note in source.notes:
            click.echo(replace_control_characters(f"{'':12}  note: {note}"))
        for line in details.get(source.id, ()):
            click.echo(replace_control_characters(f"{'':12}  {line}"))
    click.echo(f"{len(sources):,} loaded in {settings.data_dir}.")
