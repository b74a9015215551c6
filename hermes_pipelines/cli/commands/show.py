import click


@click.command()
@click.argument("asset")
@click.option("--json", "as_json", is_flag=True, help="Print the raw Redis value.")
@click.option("--csv", "as_csv", is_flag=True, help="Print exact values, safe for a spreadsheet.")
@click.option("--table", default="rows", help="With --csv: the table to print, such as by_state.")
@click.option(
    "--limit", type=click.IntRange(min=1), help="Maximum number of rows to print per table."
)
def command(asset: str, as_json: bool, as_csv: bool, table: str, limit: int | None) -> None:
    """Print the published value of an asset or a hot query."""
    from hermes_pipelines.analytics.catalog import find_spec
    from hermes_pipelines.cli.output import print_payload
    from hermes_pipelines.formatting import format_csv
    from hermes_pipelines.settings import load_settings
    from hermes_pipelines.stores import published
    from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv, not both.")
    settings = load_settings()
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        aggregate = find_spec(redis, asset)
    if not aggregate:
        from hermes_pipelines.cli.schemaless_output import print_schemaless_value

        print_schemaless_value(asset, as_json, as_csv, limit)
        return
    tables = {aggregate_table.name: aggregate_table for aggregate_table in aggregate.tables}
    if table not in tables:
        raise click.UsageError(f"{asset} has no table {table}. Choose from: {', '.join(tables)}.")

    with translate_redis_errors(settings), connect_redis(settings) as redis:
        value, meta = published.read_published_value(redis, aggregate.key)
    if as_json:
        click.echo(value)
    elif as_csv:
        payload = published.decode_payload(value, meta)
        if table not in {"rows", *payload.extras}:
            raise click.ClickException(
                f"The published value predates the table {table}. Run `hermes-pipelines refresh`."
            )
        rows = payload.table(table)[:limit]
        click.echo(format_csv(tables[table].column_names, rows), nl=False)
    else:
        print_payload(aggregate, published.decode_payload(value, meta), limit)
