import click


@click.command()
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@click.option("--name", help="The name for the query's statistics and hot result.")
@click.option("--limit", type=click.IntRange(min=1), help="Maximum number of rows to return.")
@click.option("--json", "as_json", is_flag=True, help="Print the result object.")
def command(words: tuple[str, ...], as_json: bool, **task_fields: object) -> None:
    """Answer a question with a table and the Cypher that produced it.

    With no LLM configured, only saved and bundled questions are answered: see `questions list`.
    """
    from hermes_pipelines.cli.query_io import print_result
    from hermes_pipelines.client import Client

    with Client() as client:
        result = client.ask(" ".join(words), **task_fields)
    print_result(result, as_json)
    if not as_json and result.written_by not in (None, "bundled"):
        click.echo("If that is wrong: hermes-pipelines questions forget QUESTION", err=True)
    if not result.ok:
        raise SystemExit(1)
