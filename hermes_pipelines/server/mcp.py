"""Serve MCP over HTTP and stdio. Every caller has the read-only token's permissions."""

from importlib.metadata import version
from typing import Any

import mcp_types as types
import msgspec
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from hermes_pipelines.client import AsyncClient
from hermes_pipelines.errors import HermesError
from hermes_pipelines.server.gateway import ClientGateway
from hermes_pipelines.server.skills import SERVER_INSTRUCTIONS, get_skills
from hermes_pipelines.server.tokens import TokenRole
from hermes_pipelines.settings import Settings


def create_session_manager(gateway: ClientGateway) -> StreamableHTTPSessionManager:
    """Create a stateless session manager, so that any replica can handle any request."""
    return StreamableHTTPSessionManager(_build_server(gateway), stateless=True)


async def serve_stdio(settings: Settings) -> None:
    async with AsyncClient(settings) as client, stdio_server() as (read_stream, write_stream):
        server = _build_server(ClientGateway(client))
        await server.run(read_stream, write_stream, server.create_initialization_options())


def _build_server(gateway: ClientGateway) -> Server[Any]:
    skills = {name: skill for name, skill in get_skills().items() if skill.read_only}
    annotations = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    tools = [
        types.Tool(
            name=name,
            description=skill.description,
            input_schema=skill.input_schema,
            annotations=annotations,
        )
        for name, skill in skills.items()
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in skills:
            raise MCPError(
                types.INVALID_PARAMS, f"Unknown tool. The tools are: {', '.join(skills)}."
            )
        try:
            result = await skills[call.name].handler(
                gateway, TokenRole.READER, call.arguments or {}
            )
        except HermesError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        encoded = msgspec.json.encode(result)
        return types.CallToolResult(
            content=[types.TextContent(text=encoded.decode())],
            structured_content=msgspec.json.decode(encoded),
        )

    return Server(
        "hermes-pipelines",
        version=version("hermes-pipelines"),
        instructions=SERVER_INSTRUCTIONS,
        get_tool_input_schema={tool.name: tool.input_schema for tool in tools}.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
