from typing import Any

import click


@click.command()
@click.argument("text", required=False)
@click.option(
    "--source",
    default="neo4j",
    help="neo4j (the graph), lake, couchbase (documents), redis, llm or text2cypher.",
)
@click.option("--name", help="The name for the query's statistics and hot result.")
@click.option(
    "--param",
    "params",
    multiple=True,
    metavar="K=V",
    help="For Cypher, V is parsed as JSON, falling back to text.",
)
@click.option("--tool", help="Instead of Cypher: a tool, such as fund_holdings. See --list-tools.")
@click.option("--method", help="For couchbase: search, get or filings. For redis: get or keys.")
@click.option("--limit", type=click.IntRange(min=1), help="Maximum number of rows to return.")
@click.option("--json", "as_json", is_flag=True, help="Print the result object.")
@click.option("--csv", "as_csv", is_flag=True, help="Print all rows as CSV.")
@click.option("--list-tools", is_flag=True, help="Describe the tools and their parameters.")
def command(
    text: str | None,
    params: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    list_tools: bool,
    **task_fields: Any,
) -> None:
    """Run one query, Cypher by default. No running service is required."""
    from hermes_pipelines.cli import query_io
    from hermes_pipelines.client import Client
    from hermes_pipelines.query.contract import parse_task

    if list_tools:
        query_io.print_tools()
        return
    if as_json and as_csv:
        raise click.UsageError("Specify only one of --json and --csv.")
    if not (text or task_fields["tool"] or task_fields["method"]):
        raise click.UsageError("Specify the query text, --tool or --method.")
    source = parse_task({name: task_fields[name] for name in ("source", "tool")}).source
    task_params = query_io.parse_params(params, source == "neo4j")
    with Client() as client:
        if as_csv and source == "lake" and not (text or task_fields["method"]):
            limit = {"limit": task_fields["limit"]} if task_fields["limit"] else {}
            query_io.print_tool_csv(client, task_fields["tool"] or "", task_params | limit)
            return
        result = client.query(text, task_params, **task_fields)
    if as_csv and result.ok:
        query_io.print_result_csv(result, task_fields["limit"])
    else:
        query_io.print_result(result, as_json)
    if not result.ok:
        raise SystemExit(1)
