"""Redact secrets from text before it is logged, stored or sent."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from urllib.parse import quote, unquote

from hermes_pipelines.settings import Settings, read_environment

MASK = "***"

_SECRET_VARIABLE_PATTERN = re.compile(r"((API|ACCESS|SECRET)_?KEY|TOKEN|SECRET|PASSWORD)$")
_SECRET_OPTION_PATTERN = re.compile(
    r"[?&;][^=&;]*(?:secret|token|key|pass|auth|sig)[^=&;]*=([^&;]+)", re.I
)
_GENERIC_CREDENTIALS_REGEX = (
    r"(?<=://)[^\s/@:]{0,200}:[^\s/]{1,500}(?=@)|(?<=Bearer )[\w.~+/=-]{16,}"
)
_MIN_TOKEN_LENGTH = 12
"""Shorter URL segments are assumed to be names or ports."""
_MIN_DISTINCT_LENGTH = 8
"""A shorter password is masked only as a whole word, so that `12` does not corrupt numbers."""


def redact_secrets(text: str, settings: Settings) -> str:
    return build_redactor(settings)(text)


def build_redactor(settings: Settings) -> Callable[[str], str]:
    """Build a reusable redaction function, reading the environment once."""
    provider_keys = (
        value
        for name, value in read_environment().items()
        if _SECRET_VARIABLE_PATTERN.search(name) and len(value) >= _MIN_DISTINCT_LENGTH
    )
    notify_urls = settings.notify_urls.reveal() if settings.notify_urls else ""
    return partial(
        _compile_secret_pattern((*settings.get_secret_values(), *provider_keys), notify_urls).sub,
        MASK,
    )


@lru_cache(maxsize=8)
def _compile_secret_pattern(secrets: tuple[str, ...], notify_urls: str) -> re.Pattern[str]:
    secret_values: set[str] = set()
    for secret in secrets:
        if "://" not in secret:
            secret_values.add(secret)
        elif secret != notify_urls:
            secret_values.update(_iter_url_credentials(secret))
    for url in re.split(r"\s+|,(?=[\w,=-]+://)", notify_urls):
        secret_values.update(_iter_url_credentials(url), _iter_webhook_tokens(url))
    variants = {
        variant for secret in secret_values for variant in _get_encoded_variants(secret) if variant
    }
    longest_first = sorted(variants, key=len, reverse=True)
    return re.compile(
        "|".join([_GENERIC_CREDENTIALS_REGEX, *map(_build_secret_regex, longest_first)])
    )


def _iter_url_credentials(url: str) -> Iterator[str]:
    """Yield the credentials in `url`, but not its host. Passwords may have unescaped `@/#`."""
    remainder = url.partition("://")[2]
    for at_sign in re.finditer("@", remainder):
        user, colon, password = remainder[: at_sign.start()].partition(":")
        if colon or len(user) >= _MIN_TOKEN_LENGTH:
            yield password if colon else user
    yield from _SECRET_OPTION_PATTERN.findall(remainder)
    path_segments = re.split("[?#]", remainder.rpartition("@")[2])[0].split("/")[1:]
    # a GitHub URL's path is a repository name
    if not url.partition("://")[0].endswith("github"):
        yield from (segment for segment in path_segments if _is_token_like(segment))


def _iter_webhook_tokens(url: str) -> Iterator[str]:
    """Yield tokens in the host position, where most notification services put them."""
    host = re.split("[/?#]", url.partition("://")[2])[0]
    segments = (segment for segment in re.split("[:@]", host) if "." not in segment)
    yield from filter(_is_token_like, segments)


def _is_token_like(segment: str) -> bool:
    return len(segment) >= _MIN_TOKEN_LENGTH and segment != "hermes-pipelines"


def _get_encoded_variants(secret: str) -> set[str]:
    decoded = unquote(secret)
    return {secret, decoded, quote(decoded, safe=""), repr(secret)[1:-1], repr(decoded)[1:-1]}


def _build_secret_regex(secret: str) -> str:
    if len(secret) >= _MIN_DISTINCT_LENGTH:
        return re.escape(secret)
    return rf"(?<!\w)(?<!\d[.,:-]){re.escape(secret)}(?!\w|[.,:-]\d)"
