"""The HTTP client that models and tools share."""

import ipaddress
import math
import ssl
import time
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

DEFAULT_TIMEOUT = httpx.Timeout(60, connect=10)
# Shorter than the 5 s after which many servers hang up, so that no request is sent into a closing socket.
KEEPALIVE_SECONDS = 4
MAX_IDLE_PER_ORIGIN = 256


def make_client(
    *, timeout: httpx.Timeout | float = DEFAULT_TIMEOUT, headers: Mapping[str, str] | None = None
) -> httpx.AsyncClient:
    """A client that is cheap to make, follows no redirects and never queues a request behind others.

    It keeps no cookies, because one client serves many customers.
    """
    return httpx.AsyncClient(
        transport=_Lanes(),
        timeout=timeout,
        headers=headers,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
        trust_env=False,
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a Retry-After header asks for, whether as a number or as a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            date = parsedate_tz(value)
            seconds = mktime_tz(date) - time.time() if date else math.nan
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@cache
def ssl_context() -> ssl.SSLContext:
    """Loading the certificates takes tens of milliseconds. Honours SSL_CERT_FILE and SSL_CERT_DIR."""
    return httpx.create_ssl_context()


def _proxy_for(url: httpx.URL) -> str | None:
    if is_loopback(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class _Lanes(httpx.AsyncBaseTransport):
    """A stack of one-connection pools for each origin.

    httpcore's own pool walks all its connections, quadratically, at the start and end of every request.
    """

    def __init__(self) -> None:
        self._idle: dict[tuple[str, bytes], list[httpx.AsyncHTTPTransport]] = {}
        self._open: set[httpx.AsyncHTTPTransport] = set()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        idle = self._idle.setdefault((request.url.scheme, request.url.netloc), [])
        lane = idle.pop() if idle else self._new_lane(request.url)
        try:
            response = await lane.handle_async_request(request)
        except BaseException:
            self._open.discard(lane)
            raise

        def release() -> bool:
            if len(idle) < MAX_IDLE_PER_ORIGIN:
                idle.append(lane)
                return True
            self._open.discard(lane)
            return False

        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Body(response.stream, lane, release)
        return response

    def _new_lane(self, url: httpx.URL) -> httpx.AsyncHTTPTransport:
        lane = httpx.AsyncHTTPTransport(
            # Plain HTTP needs no certificates, and a context without any trusts nobody.
            verify=ssl_context() if url.scheme == "https" else _no_certificates(),
            proxy=_proxy_for(url),
            limits=httpx.Limits(max_connections=1, keepalive_expiry=KEEPALIVE_SECONDS),
        )
        self._open.add(lane)
        return lane

    async def aclose(self) -> None:
        self._idle.clear()
        while self._open:
            await self._open.pop().aclose()


@cache
def _no_certificates() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class _Body(httpx.AsyncByteStream):
    """Gives its lane back when it is closed, and closes a lane that is not wanted back."""

    def __init__(
        self, stream: httpx.AsyncByteStream, lane: httpx.AsyncHTTPTransport, release: Callable[[], bool]
    ) -> None:
        self._stream = stream
        self._lane = lane
        self._release = release

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._stream.__aiter__()

    async def aclose(self) -> None:
        await self._stream.aclose()
        if not self._release():
            await self._lane.aclose()
