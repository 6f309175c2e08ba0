"""Refuses requests that a web page on another site could have made a browser send."""

from collections.abc import Collection
from urllib.parse import urlsplit

import httpx
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from playcall.api.errors import problem
from playcall.core.errors import Forbidden, SetupError
from playcall.core.network import is_loopback

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_USUAL_PORTS = {"http": ":80", "https": ":443"}


def hosts_for(address: str, names: Collection[str]) -> list[str] | None:
    """The names that a server on this address answers to. None means any: it is public, and got no names."""
    if not names and not is_loopback(address):
        return None
    urls = {name: _url(name if "://" in name else f"//{name}") for name in names}
    if wrong := [name for name, url in urls.items() if not url.host or "*" in name]:
        raise SetupError(f"{wrong[0]} is not a host name. Write each in full, as support.shop.example.")
    return list(dict.fromkeys([*(url.raw_host.decode() for url in urls.values()), address, *LOOPBACK_HOSTS]))


def origin_of(url: str) -> str:
    """The origin as a browser would send it, from a URL as a person would type it."""
    parsed = _url(url)
    if not (parsed.scheme and parsed.host) or "*" in url or parsed.raw_path != b"/":
        raise SetupError(
            f"{url} is not an origin. Write each in full, with no path, as https://shop.example."
        )
    return f"{parsed.scheme}://{parsed.netloc.decode()}".removesuffix(_USUAL_PORTS.get(parsed.scheme, ""))


def _url(text: str) -> httpx.URL:
    try:
        return httpx.URL(text.strip())
    except httpx.InvalidURL:
        return httpx.URL()


class SameSiteGuard:
    """The Host check stops DNS rebinding; the Origin check stops cross-site posts and WebSockets.

    Pages of the given origins may call, and read the answers. They may never send cookies.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str] | None, origins: Collection[str]) -> None:
        self._hosts, self._origins = hosts, [origin_of(origin) for origin in origins]
        self._app = app
        if origins:
            self._app = CORSMiddleware(
                app,
                allow_origins=self._origins,
                allow_methods=["*"],
                allow_headers=["Authorization", "Content-Type", "Last-Event-ID"],
                expose_headers=["Retry-After"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (refusal := self._refusal(Headers(scope=scope))):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await problem(Forbidden(refusal))(scope, receive, send)

    def _refusal(self, headers: Headers) -> str:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            if self._hosts is not None and urlsplit(f"//{host}").hostname not in self._hosts:
                return f"The Host header must be one of: {', '.join(self._hosts)}."
            if origin is not None and origin not in self._origins and urlsplit(origin).netloc.lower() != host:
                return "Requests from pages of another origin are refused."
        except ValueError:
            return "The Host or Origin header is malformed."
        return ""
