"""Call the Maker's LLM on behalf of a task, and implement the `llm` source."""

import asyncio
import time
from dataclasses import replace
from importlib import import_module

import msgspec
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from hermes_pipelines import llm
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.llm import LlmEndpoint, LlmResponse, RateLimitError
from hermes_pipelines.query.contract import CacheEntry, QueryError, QueryRequest
from hermes_pipelines.query.limits import encode_within_limits
from hermes_pipelines.settings import Settings

_MAX_ATTEMPTS = 3
_MAX_RETRY_DELAY_SECS = 15

_DEFAULT_INSTRUCTIONS = (
    "You answer for an application that works with fund holdings. You cannot see its data. "
    "State no holding, exposure or price that the message does not give you."
)


def describe_missing_llm(settings: Settings) -> str:
    if settings.is_sample:
        return (
            "A sample data directory uses no LLM. Set HERMES_MAKER_MODEL and use your own data "
            "directory."
        )
    return (
        "No LLM is configured. Set HERMES_MAKER_MODEL to `provider:model`, with the provider's "
        "API key or, for a self-hosted server, HERMES_MAKER_BASE_URL."
    )


def require_maker_endpoint(settings: Settings, model: str | None = None) -> LlmEndpoint:
    if not (endpoint := llm.resolve_endpoint(settings, "maker", model)):
        raise InvalidDataError(describe_missing_llm(settings))
    return endpoint


async def request_completion(
    endpoint: LlmEndpoint, instructions: str, prompt: str, max_tokens: int | None = None
) -> LlmResponse:
    """Request a completion, retrying short rate limits within `endpoint.timeout_secs`."""
    await asyncio.to_thread(_import_libraries)
    # The HTTP client's timeout resets on every byte received, so enforce the total timeout here.
    extended_endpoint = replace(endpoint, timeout_secs=endpoint.timeout_secs + 5)
    retrying = AsyncRetrying(
        retry=retry_if_exception(_is_short_rate_limit),
        wait=_get_retry_delay_secs,
        stop=stop_after_attempt(_MAX_ATTEMPTS),
        reraise=True,
    )
    try:
        async with asyncio.timeout(endpoint.timeout_secs):
            reply: LlmResponse = await retrying(
                llm.request_completion,
                extended_endpoint,
                instructions,
                prompt,
                max_tokens=max_tokens,
            )
    except RateLimitError as error:
        retry_hint = f"in {error.wait_secs:g} s" if error.wait_secs else "shortly"
        raise QueryError("busy", f"{error} Try again {retry_hint}.") from None
    except TimeoutError:
        raise QueryError(
            "timeout",
            f"The LLM {endpoint.model} timed out after {endpoint.timeout_secs:g} s. Try again, "
            "or increase HERMES_MODEL_TIMEOUT_SECS.",
        ) from None
    return reply


async def answer_prompt(settings: Settings, request: QueryRequest) -> CacheEntry:
    endpoint, started_at = require_maker_endpoint(settings), time.perf_counter()
    params = msgspec.json.decode(request.params)
    instructions = params.get("instructions", _DEFAULT_INSTRUCTIONS)
    reply = await request_completion(endpoint, instructions, request.text, params.get("max_tokens"))
    if not reply.text.strip():
        raise QueryError(
            "failed", f"The LLM {endpoint.model} returned an empty response. Try again."
        )
    response = {"text": reply.text, "model": endpoint.model, "tokens": reply.token_count}
    data, _ = encode_within_limits(response, request)
    duration_secs = time.perf_counter() - started_at
    return CacheEntry(
        data=data,
        truncated=reply.is_truncated,
        long_ttl=not reply.is_truncated,
        cost_secs=duration_secs,
    )


def _import_libraries() -> None:
    """Import the LLM libraries. This takes seconds, so call it off the agent's event loop."""
    for name in ("pydantic_ai.direct", "pydantic_ai.models.openai", "openai.resources.chat"):
        import_module(name)


def _is_short_rate_limit(error: BaseException) -> bool:
    return isinstance(error, RateLimitError) and error.wait_secs <= _MAX_RETRY_DELAY_SECS


def _get_retry_delay_secs(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return getattr(error, "wait_secs", 0) or state.attempt_number / 2
