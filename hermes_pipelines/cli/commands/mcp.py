import click


@click.command()
def command() -> None:
    """Serve the read-only MCP tools over stdio. No running service is required."""
    import asyncio

    from hermes_pipelines.server.mcp import serve_stdio
    from hermes_pipelines.settings import load_settings

    asyncio.run(serve_stdio(load_settings()))
