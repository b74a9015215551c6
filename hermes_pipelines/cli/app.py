"""The `hermes-pipelines` command group. Command modules are imported lazily."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from hermes_pipelines.cli import commands
from hermes_pipelines.errors import HermesError


class _LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(commands.__path__)
        return sorted(module.name.replace("_", "-") for module in modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.exceptions.Exit):
            raise  # click handles these, and exits silently when `| head` closes the pipe
        except HermesError as error:
            raise click.ClickException(str(error)) from None
        except Exception as error:
            from hermes_pipelines.operations.error_classification import DISK_FULL, classify_error

            if classify_error(error) == DISK_FULL:
                raise click.ClickException(DISK_FULL.message) from None
            if isinstance(error, OSError):
                raise click.ClickException(str(error)) from None
            raise


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hermes-pipelines")
def main() -> None:
    """Publish checked aggregates of SEC N-PORT filings and market data to Redis."""
