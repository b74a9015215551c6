"""An HTTP client with rate limiting, retries and resumable downloads."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Self, TypeVar

import httpx
import tenacity

from hermes_pipelines.errors import AuthenticationError, FatalError, InvalidDataError, ServiceDown
from hermes_pipelines.ingest.reports import ProgressCallback

REQUEST_DELAY_SECS = 0.12
"""The delay before every request, redirect and retry. The SEC allows ten per second."""
RETRY_BACKOFF = tenacity.wait_exponential_jitter(initial=1, max=20)
MAX_ATTEMPTS = 5
_MAX_RETRY_AFTER_SECS = 120
_MAX_DOCUMENT_BYTES = 64 * 2**20

T = TypeVar("T")


class RemoteNotFoundError(InvalidDataError):
    """The remote service does not have the requested resource."""


class _RetryableStatusError(ServiceDown):
    def __init__(self, message: str, retry_after_secs: float) -> None:
        super().__init__(message)
        self.retry_after_secs = retry_after_secs


class RateLimitedHttpClient:
    def __init__(
        self,
        service_name: str,
        base_url: str,
        user_agent: str,
        auth_error_hint: str,
        rate_limit_hint: str = "",
    ) -> None:
        self._service_name = service_name
        self._auth_error_hint = auth_error_hint
        self._rate_limit_hint = rate_limit_hint
        if not base_url.startswith(("http://", "https://")):
            raise FatalError(
                f"The base URL for {service_name} must start with https:// or http://."
            )
        self._client = httpx.Client(
            base_url=base_url,
            headers={"User-Agent": user_agent},
            timeout=httpx.Timeout(60, connect=10),
            follow_redirects=True,
            event_hooks={"request": [lambda _: time.sleep(REQUEST_DELAY_SECS)]},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def get_document(self, path: str, parse: Callable[[bytes], T], **params: str | int) -> T:
        """Request `path` and parse the body. Retry if `parse` raises ValueError."""

        def send_request() -> T:
            body = bytearray()
            with self._stream_response(httpx.URL(path, params=params), {}) as response:
                for chunk in self._iter_chunks(response, _MAX_DOCUMENT_BYTES):
                    body += chunk
            try:
                return parse(bytes(body))
            except ValueError:
                raise self._build_invalid_body_error() from None

        return _call_with_retries(send_request)

    def download_file(
        self,
        path: str,
        file: Path,
        is_complete: Callable[[Path], bool],
        max_bytes: int,
        progress: ProgressCallback,
    ) -> None:
        """Download `path` to `file`, which is created only once `is_complete` accepts it.

        A failed download leaves a `.part` file next to it, from which the next attempt resumes.
        """
        partial_file, validator_file = (
            file.with_name(f"{file.name}.{suffix}") for suffix in ("part", "version")
        )

        def attempt_download() -> None:
            offset = (
                partial_file.stat().st_size
                if partial_file.exists() and validator_file.exists()
                else 0
            )
            headers = _build_range_headers(offset, validator_file.read_text()) if offset else {}
            with self._stream_response(httpx.URL(path), headers) as response:
                if response.status_code == httpx.codes.OK:  # full body, even if Range was sent
                    if "html" in response.headers.get("Content-Type", ""):
                        raise self._build_invalid_body_error()
                    offset = 0
                    partial_file.write_bytes(b"")
                    _save_range_validator(response, validator_file)
                content_range = response.headers.get("Content-Range", "bytes 0-")
                is_contiguous = content_range.startswith(f"bytes {offset}-")
                total_bytes = offset + int(response.headers.get("Content-Length", 0))
                with partial_file.open("ab") as output:
                    for chunk in (
                        self._iter_chunks(response, max_bytes - offset) if is_contiguous else ()
                    ):
                        output.write(chunk)
                        downloaded_bytes = offset + response.num_bytes_downloaded
                        progress(
                            f"Downloading {file.name}",
                            downloaded_bytes / total_bytes
                            if downloaded_bytes <= total_bytes
                            else 0,
                        )
            validator_file.unlink(missing_ok=True)
            if not is_complete(partial_file):
                partial_file.unlink()
                raise self._build_invalid_body_error()
            partial_file.replace(file)

        _call_with_retries(attempt_download)

    @contextmanager
    def _stream_response(self, url: httpx.URL, headers: dict[str, str]) -> Iterator[httpx.Response]:
        try:
            with self._client.stream("GET", url, headers=headers) as response:
                self._check_status(response)
                yield response
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise ServiceDown(f"The connection to {self._service_name} failed ({cause}).") from None

    def _check_status(self, response: httpx.Response) -> None:
        status = response.status_code
        message = f"The response from {self._service_name} was {status} {response.reason_phrase}."
        if status in (401, 403):
            raise AuthenticationError(f"{message} {self._auth_error_hint}")
        if status in (404, 410):
            raise RemoteNotFoundError(message)
        if status == 429 and self._rate_limit_hint:
            message += f" If that persists, the client is blocked. {self._rate_limit_hint}"
        if status in (408, 429) or status >= 500:
            raise _RetryableStatusError(
                message, _parse_retry_after(response.headers.get("Retry-After", ""))
            )
        if status not in (200, 206, 416):  # 416: the partial file is already complete
            raise InvalidDataError(message)

    def _iter_chunks(self, response: httpx.Response, max_bytes: int) -> Iterator[bytes]:
        received_bytes = 0
        for chunk in response.iter_bytes():
            received_bytes += len(chunk)
            if received_bytes > max_bytes:
                raise InvalidDataError(
                    f"The response from {self._service_name} is over {max_bytes:,} bytes."
                )
            yield chunk

    def _build_invalid_body_error(self) -> ServiceDown:
        return ServiceDown(
            f"The response from {self._service_name} was an error page or was truncated."
        )


def _call_with_retries(operation: Callable[[], T]) -> T:
    def get_retry_after_secs(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return error.retry_after_secs if isinstance(error, _RetryableStatusError) else 0

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(ServiceDown),
        wait=lambda state: max(RETRY_BACKOFF(state), get_retry_after_secs(state)),
        stop=lambda state: (
            state.attempt_number >= MAX_ATTEMPTS
            or get_retry_after_secs(state) > _MAX_RETRY_AFTER_SECS
        ),
        reraise=True,
    )
    try:
        return retrying(operation)
    except ServiceDown as error:
        raise ServiceDown(f"{error} Try again later.") from None


def _parse_retry_after(retry_after: str) -> float:
    """Convert a Retry-After header (seconds or an HTTP date) to seconds from now."""
    with suppress(ValueError):
        if retry_after.isdigit():
            return int(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


def _build_range_headers(offset: int, validator: str) -> dict[str, str]:
    return {"Range": f"bytes={offset}-", "If-Range": validator, "Accept-Encoding": "identity"}


def _save_range_validator(response: httpx.Response, path: Path) -> None:
    """Save the If-Range validator to `path`, or delete `path` if resuming is unsafe.

    A weak ETag is not a valid validator, and content encoding changes the byte offsets.
    """
    etag = response.headers.get("ETag", "")
    validator = etag if etag.startswith('"') else response.headers.get("Last-Modified")
    if validator and "Content-Encoding" not in response.headers:
        path.write_text(validator)
    else:
        path.unlink(missing_ok=True)
