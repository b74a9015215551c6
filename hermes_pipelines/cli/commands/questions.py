import click


@click.group()
def command() -> None:
    """List, correct or delete the saved questions of `ask`, or evaluate an LLM."""


@command.command("list")
@click.option("--bundled", "list_bundled", is_flag=True, help="List the bundled questions instead.")
@click.option("--cypher", "with_cypher", is_flag=True, help="Also print each question's Cypher.")
@click.option("--json", "as_json", is_flag=True, help="Print the questions as JSON.")
def list_questions(list_bundled: bool, with_cypher: bool, as_json: bool) -> None:
    """List the saved questions, most recently asked first."""
    import msgspec

    from hermes_pipelines.cli.query_io import print_cypher
    from hermes_pipelines.formatting import replace_control_characters
    from hermes_pipelines.query.text2cypher import bundled
    from hermes_pipelines.query.text2cypher.store import TranslationStore
    from hermes_pipelines.settings import load_settings

    translations = (
        bundled.list_general_translations()
        if list_bundled
        else TranslationStore(load_settings()).list_translations()
    )
    if as_json:
        click.echo(
            msgspec.json.encode(
                [
                    {"id": translation.id, **msgspec.structs.asdict(translation)}
                    for translation in translations
                ]
            )
        )
        return
    for translation in translations:
        line = (
            translation.question
            if list_bundled
            else f"{translation.id}  {translation.question}  ({translation.written_by})"
        )
        click.echo(replace_control_characters(line))
        if with_cypher:
            print_cypher(translation.cypher, translation.written_by)
    if not translations:
        click.echo("No question is saved. Use --bundled to list the bundled questions.")


@command.command("forget")
@click.argument("words", metavar="QUESTION_OR_ID", nargs=-1, required=True)
def delete_question(words: tuple[str, ...]) -> None:
    """Delete a saved question and any hot query derived from it."""
    from hermes_pipelines.formatting import replace_control_characters
    from hermes_pipelines.query.questions import corrections
    from hermes_pipelines.settings import load_settings

    deleted_translations, hot_query_names = corrections.delete_translation(
        load_settings(), " ".join(words)
    )
    click.echo(replace_control_characters(f"Forgot: {deleted_translations[0].question}"))
    if hot_query_names:
        click.echo(
            replace_control_characters(
                f"No longer counted or published: {', '.join(hot_query_names)}"
            )
        )


@command.command("remember")
@click.argument("question")
@click.argument("cypher")
def save_question(question: str, cypher: str) -> None:
    """Save your own Cypher for a question. It also becomes an example for the LLM."""
    from hermes_pipelines.cli.query_io import print_rows
    from hermes_pipelines.query.questions import corrections
    from hermes_pipelines.settings import load_settings

    print_rows(corrections.save_user_translation(load_settings(), question, cypher))
    click.echo("Remembered.")


@command.command("score")
@click.option("--model", metavar="PROVIDER:MODEL", help="Overrides HERMES_MAKER_MODEL.")
@click.option("--first", type=click.IntRange(min=1), help="Evaluate only the first N questions.")
@click.option("--json", "as_json", is_flag=True, help="Print the report, with all of the Cypher.")
def score_model(model: str | None, first: int | None, as_json: bool) -> None:
    """Evaluate an LLM on the bundled questions by the rows that its Cypher returns.

    It uses sample data in a temporary directory: none of your data is read or sent.
    """
    import msgspec

    from hermes_pipelines.formatting import replace_control_characters
    from hermes_pipelines.query.questions import evaluation
    from hermes_pipelines.settings import load_settings

    def print_question_result(result: evaluation.QuestionResult) -> None:
        reason = f"  ({result.error.splitlines()[0]})" if result.error else ""
        click.echo(
            replace_control_characters(f"{result.verdict:<10}  {result.question}{reason}"),
            err=as_json,
        )

    report = evaluation.evaluate_model(load_settings(), model, first, print_question_result)
    click.echo(msgspec.json.encode(report) if as_json else f"\n{report.summary}")
