"""Transports for httpx: one with pooled connections, and one with a new connection for each request."""

import math
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cached_property, lru_cache

import aiohttp
import httpx
from yarl import URL

from playcall.core.network import is_loopback, ssl_context

# Shorter than the 5 s after which many servers hang up, so that no request is sent into a closing socket.
KEEPALIVE_SECONDS = 4
_MAX_HEADERS = 1000
_MAX_HEADER_BYTES = 64_000
_UNUSED_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError)


class OneShotTransport(httpx.AsyncBaseTransport):
    """httpx's own transport, since aiohttp refuses some sloppy answers, which would leave a write in doubt."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        request.headers["connection"] = "close"
        transport = httpx.AsyncHTTPTransport(
            verify=ssl_context() if url.scheme == "https" else _UNUSED_TLS,
            proxy=_proxy_for(url.scheme, url.host, url.netloc),
        )
        return await transport.handle_async_request(request)


class PooledTransport(httpx.AsyncBaseTransport):
    """aiohttp, since httpx's own pool takes twice the CPU, and over 30 times as much with 100 calls at once."""

    def __init__(self) -> None:
        self._proxy_for = lru_cache(maxsize=1024)(_proxy_for)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEPALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Content-Type",),
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
            middlewares=(_once,),
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, seconds = request.url, request.extensions.get("timeout", {})
        try:
            response = await self._session.request(
                request.method,
                URL(f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}", encoded=True),
                headers=[(name.decode(), value.decode()) for name, value in request.headers.raw],
                data=await request.aread() or None,
                allow_redirects=False,
                proxy=self._proxy_for(url.scheme, url.host, url.netloc),
                ssl=ssl_context() if url.scheme == "https" else True,
                timeout=aiohttp.ClientTimeout(
                    connect=seconds.get("connect"), sock_read=seconds.get("read"), ceil_threshold=math.inf
                ),
            )
        except _FAILURES as error:
            raise _translated(error) from None
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        await self._session.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while block := await self._response.content.readany():
                yield block
        except _FAILURES as error:
            raise _translated(error) from None

    async def aclose(self) -> None:
        self._response.release()


async def _once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Stops aiohttp from resending a PUT or DELETE after an error, since only the write ledger may retry."""
    try:
        return await send(request)
    except _FAILURES as error:
        raise _translated(error) from None


def _translated(error: Exception) -> httpx.TransportError:
    """aiohttp's messages are not passed on, since they may quote a URL with a key in it."""
    match error:
        case aiohttp.ConnectionTimeoutError():
            return httpx.ConnectTimeout("")
        case aiohttp.ClientConnectorError():
            return httpx.ConnectError(str(error.os_error))
        case aiohttp.ClientHttpProxyError():
            return httpx.ProxyError(f"The proxy answered {error.status}.")
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return httpx.RemoteProtocolError("The answer was not valid HTTP.")
        case TimeoutError():
            return httpx.ReadTimeout("")
    return httpx.ReadError(type(error).__name__)


def _proxy_for(scheme: str, host: str, authority: bytes) -> str | None:
    if is_loopback(host) or urllib.request.proxy_bypass(authority.decode()):
        return None
    proxies = urllib.request.getproxies()
    if not (proxy := proxies.get(scheme) or proxies.get("all")):
        return None
    with suppress(ValueError):
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
        if url.scheme in ("http", "https") and url.host:
            return str(url)
    raise httpx.ProxyError("The proxy in the environment is not an http or https URL.")
