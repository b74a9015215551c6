"""Output of `show` for values with no declared schema: hot query results and briefings."""

from contextlib import suppress

import click
import msgspec

from hermes_pipelines.cli.query_io import print_csv, print_rows
from hermes_pipelines.client import Client
from hermes_pipelines.errors import NotPublished
from hermes_pipelines.formatting import replace_control_characters
from hermes_pipelines.query.published_keys import (
    BRIEFING_PREFIX,
    HOT_QUERIES_JOB_NAME,
    HOT_RESULT_PREFIX,
    get_asset_keys,
)
from hermes_pipelines.stores.published import decode_payload


def print_schemaless_value(name: str, as_json: bool, as_csv: bool, limit: int | None) -> None:
    with Client() as client:
        if name == HOT_QUERIES_JOB_NAME:
            published_keys = client.published().items()
            rows = [
                {"name": query_name, "key": key}
                for query_name, key in published_keys
                if key.startswith(HOT_RESULT_PREFIX)
            ]
            if as_json:
                click.echo(msgspec.json.encode(rows))
            else:
                (print_csv if as_csv else print_rows)(rows[:limit])
        elif as_json:
            click.echo(_read_value(client, name))
        else:
            _print_value(_read_value(client, name), as_csv, limit)


def _read_value(client: Client, name: str) -> bytes:
    try:
        return client.raw(name)[0]
    except NotPublished:
        if name in get_asset_keys():
            raise
        with suppress(NotPublished):
            return client.raw(BRIEFING_PREFIX + name)[0]
        if name in _list_user_jobs(client):
            raise NotPublished(
                f"{name} has published nothing yet. Run `hermes-pipelines refresh {name}`, or "
                f"`hermes-pipelines approve {name}` if its output is pending approval at L2."
            ) from None
        choices = ", ".join([*get_asset_keys(), HOT_QUERIES_JOB_NAME])
        message = f"There is no asset {replace_control_characters(name)}. Choose from: {choices}."
        hint = f"`{HOT_QUERIES_JOB_NAME}` lists the hot queries' names."
        raise click.UsageError(f"{message} {hint}") from None


def _list_user_jobs(client: Client) -> list[str]:
    from hermes_pipelines.review import job_loader

    return [job_loader.derive_job_name(path) for path in job_loader.list_job_files(client.settings)]


def _print_value(value: bytes, as_csv: bool, limit: int | None) -> None:
    payload = decode_payload(value, None)
    if as_csv:
        print_csv(payload.rows[:limit])
    else:
        label = "  [SAMPLE DATA]" if payload.sample else ""
        click.secho(f"{replace_control_characters(payload.name)}{label}", bold=True)
        click.echo(f"Generated {payload.generated_at:%Y-%m-%d %H:%M} UTC.\n")
        if markdown := payload.extras.get("markdown"):
            click.echo("\n".join(map(replace_control_characters, markdown.split("\n"))))
        else:
            print_rows(payload.rows[:limit])
    if payload.extras.get("truncated"):
        click.echo("Result truncated at the row or byte limit.", err=True)
