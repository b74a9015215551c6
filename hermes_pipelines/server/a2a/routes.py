"""Define the A2A routes: the agent card and the JSON-RPC endpoint."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from importlib.metadata import version

from a2a import types
from a2a.server.jsonrpc_models import JSONParseError
from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.server.a2a.tasks import A2aRequestHandler, BoundedTaskStore, SkillExecutor
from hermes_pipelines.server.disconnect import cancel_on_disconnect
from hermes_pipelines.server.gateway import ClientGateway
from hermes_pipelines.server.limits import parse_json_object
from hermes_pipelines.server.responses import build_json_response
from hermes_pipelines.server.skills import SERVER_INSTRUCTIONS, get_skills

AGENT_CARD_PATH = "/.well-known/agent-card.json"

_RPC_PATH = "/a2a"
_MEDIA_TYPES = ["application/json", "text/plain"]


def build_agent_card(url: str) -> types.AgentCard:
    """Build the agent card. It is public, so it contains declarations and no data."""
    bearer_scheme = types.HTTPAuthSecurityScheme(scheme="bearer")
    return types.AgentCard(
        name="Hermes Pipelines",
        description=SERVER_INSTRUCTIONS,
        version=version("hermes-pipelines"),
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=types.AgentCapabilities(streaming=True),
        security_schemes={"token": types.SecurityScheme(http_auth_security_scheme=bearer_scheme)},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=_MEDIA_TYPES,
        default_output_modes=_MEDIA_TYPES,
        skills=[
            types.AgentSkill(
                id=name,
                name=name.replace("_", " ").capitalize(),
                description=skill.description,
                tags=["funds", "read" if skill.read_only else "write"],
                examples=skill.examples or [name],
            )
            for name, skill in get_skills().items()
        ],
    )


@asynccontextmanager
async def open_a2a_routes(gateway: ClientGateway) -> AsyncIterator[list[Route]]:
    async with aclosing(
        A2aRequestHandler(SkillExecutor(gateway), BoundedTaskStore(), build_agent_card(_RPC_PATH))
    ) as handler:
        dispatcher = JsonRpcDispatcher(handler)

        async def handle_rpc_request(request: Request) -> Response:
            try:
                # Parse first, because the SDK's parser accepts text that it cannot re-encode.
                parse_json_object(await request.body())
            except InvalidDataError as error:
                parse_error = build_error_response(None, JSONParseError(message=str(error)))
                return build_json_response(parse_error, 400)
            return await cancel_on_disconnect(request, dispatcher.handle_requests(request))

        yield [
            Route(AGENT_CARD_PATH, _handle_card_request),
            Route(_RPC_PATH, handle_rpc_request, methods=["POST"]),
        ]


async def _handle_card_request(request: Request) -> Response:
    """Return the card with the request's URL, which behind a proxy is not the bind address."""
    url = request.url.replace(path=_RPC_PATH, query="")
    return build_json_response(agent_card_to_dict(build_agent_card(str(url))))
