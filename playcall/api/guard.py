"""Refuses requests that a web page on another site could have made a browser send."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from playcall.api.errors import problem
from playcall.playbooks.errors import Forbidden

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


class SameSiteGuard:
    """The Host check stops DNS rebinding; the Origin check stops cross-site posts and WebSockets."""

    def __init__(self, app: ASGIApp, hosts: Collection[str] | None, origins: Collection[str]) -> None:
        self._app, self._hosts, self._origins = app, hosts, origins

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
