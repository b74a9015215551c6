"""Fetch the text of a web page. The host allowlist also applies to every redirect."""

import time
import warnings
from collections.abc import Collection

import httpx

from hermes_pipelines.errors import InvalidDataError

MAX_PAGE_BYTES = 5_000_000
MAX_REDIRECTS = 5
TIMEOUT_SECS = 30


def fetch_page_text(url: str, allowed_hosts: Collection[str]) -> tuple[httpx.URL, str]:
    """Return the final URL after redirects, and the page's main text."""

    def check_request_host(request: httpx.Request) -> None:
        if not is_allowed_url(request.url, allowed_hosts):
            raise InvalidDataError(
                f"{request.url.host or url} is not an allowed host. Use: "
                f"{', '.join(allowed_hosts)}."
            )

    deadline, content = time.monotonic() + TIMEOUT_SECS, bytearray()
    client = httpx.Client(
        timeout=TIMEOUT_SECS,
        event_hooks={"request": [check_request_host]},
        headers={"User-Agent": "hermes-pipelines"},
    )
    try:
        with client:
            request: httpx.Request | None = client.build_request("GET", url)
            for _ in range(MAX_REDIRECTS + 1):
                assert request
                response = client.send(request, stream=True)
                if not (request := response.next_request):
                    break
                response.close()
            if not response.is_success:
                raise InvalidDataError(f"{response.url.host} returned HTTP {response.status_code}.")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_PAGE_BYTES or time.monotonic() > deadline:
                    raise InvalidDataError(
                        f"The download exceeded {MAX_PAGE_BYTES:,} bytes or {TIMEOUT_SECS} s."
                    )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InvalidDataError(f"The page cannot be fetched: {type(error).__name__}.") from None
    return response.url, _extract_text(bytes(content), response)


def is_allowed_url(url: httpx.URL, allowed_hosts: Collection[str]) -> bool:
    netloc = url.netloc.decode().lower()  # Includes the port, unless it is the default.
    if url.scheme not in ("http", "https") or url.userinfo:
        return False
    patterns = (host.lower() for host in allowed_hosts)
    return any(netloc.endswith(host[1:]) if host[0] == "*" else netloc == host for host in patterns)


def _extract_text(content: bytes, response: httpx.Response) -> str:
    media_type = response.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    if media_type == "text/plain":
        return content.decode(response.encoding or "utf-8", errors="replace")
    if "html" not in media_type:
        raise InvalidDataError(f"The page is {media_type}, not HTML or plain text.")
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns about SOCKS, which is unused.
            from trafilatura import extract
    except ImportError:
        raise InvalidDataError(
            "The web tool needs an extra: `pip install 'hermes-pipelines[web]'`."
        ) from None
    if not (text := extract(content, include_comments=False)):
        raise InvalidDataError("The page has no text that can be read without running its scripts.")
    return str(text).replace("\n", "\n\n")
