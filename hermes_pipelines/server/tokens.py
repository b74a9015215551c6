"""Load or generate the two bearer tokens, and map a token to its role."""

import hmac
import re
import secrets
from enum import Enum
from pathlib import Path

from filelock import FileLock

from hermes_pipelines.errors import FatalError
from hermes_pipelines.server.responses import HttpStatusError
from hermes_pipelines.settings import SecretValue, Settings, get_variable_name
from hermes_pipelines.stores.files import write_atomically


class TokenRole(Enum):
    """A caller's role. The value names the token's setting and its generated file."""

    FULL = "api_token"
    READER = "api_read_token"

    def require_full_access(self, action: str) -> None:
        if self is not TokenRole.FULL:
            raise HttpStatusError(
                403, f"The read-only token cannot {action}. Use HERMES_API_TOKEN."
            )


def load_token(settings: Settings, role: TokenRole) -> SecretValue:
    """Return the configured token, or the data directory's, which is generated on first use."""
    configured: SecretValue | None = getattr(settings, role.value)
    text = (configured.reveal() if configured else _load_or_generate_token(settings, role)).strip()
    if not re.fullmatch(r"[!-~]+", text):
        raise FatalError(
            f"The token in {describe_token_source(settings, role)} must be ASCII, without spaces."
        )
    return SecretValue(text)


def describe_token_source(settings: Settings, role: TokenRole) -> str:
    """Return the environment variable or file path that contains the token."""
    configured = getattr(settings, role.value)
    return get_variable_name(role.value) if configured else str(_get_token_path(settings, role))


class TokenAuthenticator:
    def __init__(self, settings: Settings) -> None:
        self._full_token = load_token(settings, TokenRole.FULL).reveal().encode()
        self._reader_token = load_token(settings, TokenRole.READER).reveal().encode()
        if self._full_token == self._reader_token:
            raise FatalError("HERMES_API_READ_TOKEN must differ from HERMES_API_TOKEN.")

    def authenticate_header(self, authorization: bytes) -> TokenRole:
        scheme, _, credentials = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise HttpStatusError(
                401, "Send the token in the header `Authorization: Bearer TOKEN`."
            )
        if hmac.compare_digest(credentials.strip(), self._reader_token):
            return TokenRole.READER
        if hmac.compare_digest(credentials.strip(), self._full_token):
            return TokenRole.FULL
        raise HttpStatusError(
            401, "The token is invalid. `serve` prints the tokens' locations at startup."
        )


def _get_token_path(settings: Settings, role: TokenRole) -> Path:
    return settings.ensure_directory() / role.value


def _load_or_generate_token(settings: Settings, role: TokenRole) -> str:
    path = _get_token_path(settings, role)
    with FileLock(
        settings.ensure_directory("locks") / "tokens.lock"
    ):  # replicas may start concurrently
        if not path.exists():
            write_atomically(path, f"{secrets.token_urlsafe(32)}\n".encode())
    return path.read_text("utf-8-sig", errors="replace")
