"""LLM client for the Maker and the Checker. pydantic-ai is imported on first use."""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from hermes_pipelines.errors import AuthenticationError, HermesError, InvalidDataError, ServiceDown
from hermes_pipelines.settings import SecretValue, Settings, read_environment

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from pydantic_ai.exceptions import ModelAPIError
    from pydantic_ai.models import Model

LlmRole = Literal["maker", "checker"]

_CONNECT_TIMEOUT_SECS = 10
_MAX_CAUSE_LENGTH = 300
_PLACEHOLDER_API_KEY = "api-key-not-set"


class RateLimitError(ServiceDown):
    def __init__(self, message: str, wait_secs: float) -> None:
        super().__init__(message)
        self.wait_secs = wait_secs


@dataclass(frozen=True)
class LlmEndpoint:
    role: LlmRole
    model: str
    """In the form `provider:model`."""
    base_url: SecretValue | None = None
    api_key: SecretValue | None = None
    proxy: SecretValue | None = None
    timeout_secs: float = 300

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    def get_variable_name(self, suffix: str) -> str:
        return f"HERMES_{self.role.upper()}_{suffix}"


@dataclass(frozen=True)
class LlmResponse:
    text: str
    """The response text, excluding reasoning."""
    token_count: int
    is_truncated: bool


def resolve_endpoint(
    settings: Settings, role: LlmRole, model: str | None = None
) -> LlmEndpoint | None:
    """Resolve the endpoint for `role`, with `model` overriding the configured model.

    A Checker without a model uses the Maker's. An API key or base URL is never reused for another
    provider, nor an API key for another base URL.
    """
    connection_options = {
        name: getattr(settings, f"{role}_{name}") for name in ("base_url", "api_key", "proxy")
    }
    configured_model = getattr(settings, f"{role}_model")
    if (
        role == "checker"
        and not configured_model
        and (maker_endpoint := resolve_endpoint(settings, "maker"))
    ):
        configured_model = maker_endpoint.model
        if not connection_options["base_url"]:
            connection_options |= {
                "base_url": maker_endpoint.base_url,
                "api_key": connection_options["api_key"] or maker_endpoint.api_key,
            }
        connection_options["proxy"] = connection_options["proxy"] or maker_endpoint.proxy
    if not (model := model or configured_model):
        return None
    endpoint = LlmEndpoint(
        role, model, timeout_secs=settings.model_timeout_secs, **connection_options
    )
    if configured_model and configured_model.partition(":")[0] != endpoint.provider:
        return replace(endpoint, base_url=None, api_key=None)
    return endpoint


@asynccontextmanager
async def open_model(endpoint: LlmEndpoint) -> AsyncIterator["Model"]:
    """Yield a pydantic-ai model. API errors are raised as `HermesError`, without retries."""
    import httpx2
    import pydantic_ai
    from pydantic_ai import exceptions

    # the banner makes a network request to check for new releases
    pydantic_ai.BANNER_ENABLED = False
    api_key = endpoint.api_key
    timeout = httpx2.Timeout(endpoint.timeout_secs, connect=_CONNECT_TIMEOUT_SECS)
    try:
        try:
            if not (api_key or endpoint.base_url):
                api_key = _find_provider_api_key(endpoint.provider)
            client = httpx2.AsyncClient(proxy=_reveal_secret(endpoint.proxy), timeout=timeout)
            model = _build_model(replace(endpoint, api_key=api_key), client)
        except (ImportError, ValueError, exceptions.UserError, httpx2.InvalidURL) as error:
            raise InvalidDataError(
                f"{_describe_endpoint(endpoint)} cannot be initialized: "
                f"{_format_redacted_cause(error, endpoint, api_key)} Check "
                f"{endpoint.get_variable_name('MODEL')} (format `provider:model`) and its API "
                "key."
            ) from None
        async with client:
            yield model
    except exceptions.ModelAPIError as error:
        raise _translate_api_error(
            error, endpoint, _format_redacted_cause(error, endpoint, api_key)
        ) from None
    except exceptions.UnexpectedModelBehavior as error:
        cause = _format_redacted_cause(error, endpoint, api_key)
        raise ServiceDown(
            f"{_describe_endpoint(endpoint)} returned an invalid response: {cause}"
        ) from None


async def request_completion(
    endpoint: LlmEndpoint,
    instructions: str,
    prompt: str,
    *,
    schema: dict[str, Any] | None = None,
    max_tokens: int | None = None,
) -> LlmResponse:
    """Send one stateless request, constrained to `schema` if the model supports JSON Schema."""
    from pydantic_ai import ModelRequest, ModelSettings, direct
    from pydantic_ai.models import ModelRequestParameters
    from pydantic_ai.output import OutputObjectDefinition

    request = ModelRequest.user_text_prompt(prompt, instructions=instructions)
    async with open_model(endpoint) as model:
        parameters = ModelRequestParameters()
        if schema and model.profile.get("supports_json_schema_output"):
            output_definition = OutputObjectDefinition(schema, name="answer")
            parameters = ModelRequestParameters(
                output_mode="native", output_object=output_definition
            )
        response = await direct.model_request(
            model,
            [request],
            model_settings=ModelSettings(max_tokens=max_tokens) if max_tokens else None,
            model_request_parameters=parameters,
            instrument=False,
        )
    is_truncated = response.finish_reason == "length"
    return LlmResponse(response.text or "", response.usage.total_tokens, is_truncated)


def _find_provider_api_key(provider: str) -> SecretValue | None:
    """Find the provider's standard API key variable, since the provider does not read `.env`."""
    from pydantic_ai.providers import infer_provider_class

    variables = read_environment()
    variable_names = infer_provider_class(provider).credential_env_vars
    return next(
        (
            SecretValue(variables[name])
            for name in variable_names
            if name in variables and "API_KEY" in name
        ),
        None,
    )


def _build_model(endpoint: LlmEndpoint, client: "AsyncClient") -> "Model":
    from pydantic_ai.models import infer_model
    from pydantic_ai.providers import infer_provider_class

    secret_options = {"base_url": endpoint.base_url, "api_key": endpoint.api_key}
    provider_options: dict[str, Any] = {
        name: value.reveal() for name, value in secret_options.items() if value
    }
    if endpoint.base_url:  # without an explicit key, a provider sends the one in its variable
        provider_options.setdefault("api_key", _PLACEHOLDER_API_KEY)
    if endpoint.provider == "openai" and endpoint.base_url:
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        compatible_provider = OpenAICompatibleProvider(
            "server", **provider_options, http_client=client
        )
        model: Model = OpenAIChatModel(
            endpoint.model.partition(":")[2], provider=compatible_provider
        )
    else:
        provider_class = infer_provider_class(endpoint.provider)
        accepted_parameters = inspect.signature(provider_class).parameters
        if endpoint.proxy or "http_client" in accepted_parameters:
            provider_options["http_client"] = client
        if unsupported_options := provider_options.keys() - accepted_parameters:
            raise ValueError(
                "its provider does not accept "
                f"{min(unsupported_options).replace('http_client', 'proxy')}"
            )
        model = infer_model(endpoint.model, lambda _: provider_class(**provider_options))
    if hasattr(sdk_client := getattr(model, "client", None), "max_retries"):
        sdk_client.max_retries = 0  # type: ignore[union-attr]  # the job retries
    return model


def _translate_api_error(error: "ModelAPIError", endpoint: LlmEndpoint, cause: str) -> HermesError:
    from pydantic_ai.exceptions import ModelQuotaExceededError

    status_code, description = getattr(error, "status_code", None), _describe_endpoint(endpoint)
    if status_code in (401, 403, 407):
        standard_variable_note = (
            ": the provider's standard variable is not sent to a base URL"
            if endpoint.base_url
            else " or the provider's standard variable"
        )
        return AuthenticationError(
            f"{description} rejected the API key (HTTP {status_code}). Set "
            f"{endpoint.get_variable_name('API_KEY')}{standard_variable_note}."
        )
    if status_code == 402 or isinstance(error, ModelQuotaExceededError):
        return AuthenticationError(f"{description} has exceeded its quota: {cause}")
    if status_code == 429:
        return RateLimitError(f"{description} is rate-limited (HTTP 429).", error.retry_after or 0)
    if status_code and status_code < 500 and status_code != 408:
        return InvalidDataError(f"{description} rejected the request: {cause}")
    return ServiceDown(f"{description} is unavailable: {cause}")


def _describe_endpoint(endpoint: LlmEndpoint) -> str:
    return f"The {endpoint.role.title()}'s model {endpoint.model}"


def _format_redacted_cause(
    error: Exception, endpoint: LlmEndpoint, api_key: SecretValue | None
) -> str:
    text = str(error)
    for secret in filter(None, (api_key, endpoint.base_url, endpoint.proxy)):
        text = text.replace(secret.reveal(), "***")
    return " ".join(text.split())[:_MAX_CAUSE_LENGTH].rstrip(".") + "."


def _reveal_secret(secret: SecretValue | None) -> str | None:
    return secret.reveal() if secret else None
