"""Assemble the HTTP, A2A and MCP routes behind the authentication middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import Route, Router
from starlette.types import ASGIApp

from hermes_pipelines.client import AsyncClient
from hermes_pipelines.server import mcp
from hermes_pipelines.server.a2a.routes import AGENT_CARD_PATH, open_a2a_routes
from hermes_pipelines.server.gateway import ClientGateway
from hermes_pipelines.server.middleware import AuthMiddleware
from hermes_pipelines.server.routes import PUBLIC_PATHS, build_http_routes
from hermes_pipelines.server.tokens import TokenAuthenticator


@asynccontextmanager
async def open_application(
    client: AsyncClient, tokens: TokenAuthenticator
) -> AsyncIterator[ASGIApp]:
    gateway = ClientGateway(client)
    session_manager = mcp.create_session_manager(gateway)
    async with session_manager.run(), open_a2a_routes(gateway) as a2a_routes:
        mcp_route = Route("/mcp", session_manager.asgi_app, methods=["POST"])
        router = Router([*build_http_routes(gateway), *a2a_routes, mcp_route])
        yield AuthMiddleware(
            router, tokens, client.settings.api_rate_limit, {*PUBLIC_PATHS, AGENT_CARD_PATH}
        )
