"""Downloads one address, within the rules on addresses and the limits on size and time."""

import asyncio
import ssl
import zlib
from contextlib import aclosing
from dataclasses import dataclass

import httpx

from actions import addresses
from actions.waiting import within
from settings import Settings
from stores.problem import Problem

MOST_REDIRECTS = 8
CONNECT_SECONDS = 5
ELSEWHERE = "Use another source."
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; mindloop)",
    "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True)
class Download:
    url: str
    """Where the redirects ended."""
    content: bytes
    media_type: str
    charset: str | None
    whole: bool


class HttpError(Problem):
    def __init__(self, status: int) -> None:
        super().__init__(f"The server answered HTTP {status} {httpx.codes.get_reason_phrase(status)}.", ELSEWHERE)
        self.status = status


def download(url: str, settings: Settings) -> Download:
    """A failure never quotes the server, because the model is not told to distrust an error."""
    seconds = settings.fetch_timeout_ms / 1000
    try:
        # Cancelling closes the connection at any stage, and `within` covers a look-up that blocks the loop.
        return within(seconds, lambda: asyncio.run(asyncio.wait_for(_follow(url, settings), seconds)))
    except TimeoutError:
        raise Problem(f"The page took more than {seconds:g} s.", ELSEWHERE) from None
    except (httpx.HTTPError, OSError, zlib.error) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise Problem("The server's certificate is not valid.", ELSEWHERE) from None
        unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        raise Problem(
            f"The server {'cannot be reached' if unreachable else 'sent a broken reply'}.", ELSEWHERE
        ) from None


async def _follow(url: str, settings: Settings) -> Download:
    certificates, cookies = httpx.create_ssl_context(), httpx.Cookies()
    for hop in range(MOST_REDIRECTS + 1):
        try:
            url = addresses.normal(url)
            places = addresses.resolve(url, settings)
        except Problem as problem:
            raise Problem("The page redirects to another address.", str(problem)) if hop else problem from None
        request = httpx.Request("GET", url, headers=HEADERS, cookies=cookies)
        async with _transport(certificates) as transport, aclosing(await _send(transport, request, places)) as response:
            if not response.has_redirect_location:
                if not response.is_success:
                    raise HttpError(response.status_code)
                content, whole = await _read(response, settings.fetch_max_bytes)
                media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
                return Download(url, content, media_type, response.charset_encoding, whole)
            response.request = request
            cookies.extract_cookies(response)
            try:
                url = str(request.url.join(response.headers["Location"]))
            except (httpx.InvalidURL, ValueError):
                raise Problem("The page redirects to something that is no address.", ELSEWHERE) from None
    raise Problem("The page redirects too often.", ELSEWHERE)


def _transport(certificates: ssl.SSLContext) -> httpx.AsyncHTTPTransport:
    """Unlike a client, it knows no proxy and no .netrc. Each hop gets its own, so no name inherits a connection."""
    return httpx.AsyncHTTPTransport(verify=certificates)


async def _send(transport: httpx.AsyncHTTPTransport, request: httpx.Request, places: list[str]) -> httpx.Response:
    """Connect to an IP address that was checked. The name still goes in the Host header and the certificate check."""
    place, *others = places
    extensions = {
        "sni_hostname": addresses.host_of(request.url).rstrip("."),
        "timeout": {"connect": CONNECT_SECONDS if others else None},
    }
    pinned = httpx.Request("GET", request.url.copy_with(host=place), headers=request.headers, extensions=extensions)
    try:
        return await transport.handle_async_request(pinned)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if not others:
            raise
    return await _send(transport, request, others)


async def _read(response: httpx.Response, most: int) -> tuple[bytes, bool]:
    """The body up to the limit, and whether that is all. httpx itself would inflate a chunk to any size."""
    coding = response.headers.get("Content-Encoding", "").strip().lower()
    if coding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise Problem("The page is compressed in a way that was not asked for.", ELSEWHERE)
    inflater = None if coding in ("", "identity") else zlib.decompressobj(zlib.MAX_WBITS | 32)
    content, received = bytearray(), 0
    async for chunk in response.aiter_raw():
        received += len(chunk)
        content += inflater.decompress(chunk, most + 1 - len(content)) if inflater else chunk
        if max(received, len(content)) > most:
            return bytes(content[:most]), False
    return bytes(content), inflater is None or inflater.eof
