from pathlib import Path
from typing import Any

import click


def _parse_column_options(
    _context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    headings_by_field: dict[str, str] = {}
    for value in values:
        field, separator, heading = value.partition("=")
        field = field.strip().lower()
        if not separator or field in headings_by_field:
            raise click.BadParameter(f"{value!r}: expected FIELD=HEADING, once per field.")
        headings_by_field[field] = heading.strip()
    return tuple(sorted(headings_by_field.items()))


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--name", metavar="INDEX", help="The index name, for an index history that has none.")
@click.option(
    "--unit",
    type=click.Choice(["dollars", "thousands", "millions", "billions"], case_sensitive=False),
    help="The unit of a company table's amounts, if the file states none.",
)
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first"]),
    help="How to parse 01/02/2024, if the file is ambiguous.",
)
@click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="How to parse 1.234, if the file is ambiguous.",
)
@click.option("--country", help="The country of a company table that has no column for it.")
@click.option(
    "--column",
    "columns",
    metavar="FIELD=HEADING",
    multiple=True,
    callback=_parse_column_options,
    help="The column that holds a field, as in close=Kurs or close=#5. FIELD= ignores the field.",
)
@click.option("--encoding", help="The text encoding of a CSV file, such as gbk or cp1250.")
@click.option(
    "--timezone",
    help="The exchange's time zone, such as Asia/Taipei, for an unknown index stamped in UTC.",
)
@click.option(
    "--replace",
    is_flag=True,
    help="Unload an earlier file that has a different filing of the same fund, period and date.",
)
def command(paths: tuple[Path, ...], replace: bool, **options: Any) -> None:
    """Copy files or directories to raw/ and ingest them.

    Accepts N-PORT XML, EDGAR submissions, the SEC's quarterly data sets, company tables and index
    histories. Exits 1 if anything was rejected or excluded; the rest is still loaded.
    """
    from hermes_pipelines.cli.output import (
        print_earlier_versions,
        print_filing_warnings,
        print_load_reports,
    )
    from hermes_pipelines.cli.progress import show_progress
    from hermes_pipelines.ingest.loader import load_files
    from hermes_pipelines.settings import load_settings
    from hermes_pipelines.stores.lake.manifest import LoadOptions, read_snapshot

    settings = load_settings()
    with show_progress() as progress:
        reports = load_files(
            paths, settings, LoadOptions(**options), progress, replace_tied=replace
        )
    all_loaded = print_load_reports(reports)
    lake = read_snapshot(settings)
    print_earlier_versions(reports, lake)
    print_filing_warnings(reports, lake)
    if any(report.status == "loaded" for report in reports):
        click.echo("Run `hermes-pipelines refresh` to publish.")
    if not all_loaded:
        raise SystemExit(1)
