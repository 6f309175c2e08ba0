"""Lets a signed-in browser's cookie stand for a bearer credential, in requests of the console's own pages."""

from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from playcall.core.errors import Unavailable
from playcall.gateway.auth.sign_ins import SignIns

COOKIE = "playcall_console"
OWN_HEADER = "x-playcall-console"
"""No form can send it, and CORS lets no other site's script send it. That is the defence against CSRF."""
_PUBLIC = ("/console/static/", "/chat")


class CookieAsBearer:
    def __init__(self, app: ASGIApp, sign_ins: SignIns) -> None:
        self._app, self._sign_ins = app, sign_ins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and _cookie_applies(connection := HTTPConnection(scope)):
            with suppress(Unavailable):
                if credential := await self._sign_ins.credential(connection.cookies[COOKIE]):
                    MutableHeaders(scope=scope)["authorization"] = f"Bearer {credential}"
        await self._app(scope, receive, send)


def _cookie_applies(connection: HTTPConnection) -> bool:
    scope, headers = connection.scope, connection.headers
    if COOKIE not in connection.cookies or "authorization" in headers or scope["path"].startswith(_PUBLIC):
        return False
    if scope["type"] == "websocket":
        with suppress(ValueError):
            return urlsplit(headers.get("origin", "")).netloc == headers.get("host")
        return False
    if OWN_HEADER in headers:
        return True
    if scope["method"] not in ("GET", "HEAD"):
        return False
    # A link from elsewhere may open a page. Nothing else from elsewhere acts as the person.
    is_page = scope["path"].startswith("/console/") and not scope["path"].startswith("/console/api/")
    opens_page = is_page and headers.get("sec-fetch-dest") == "document"
    return opens_page or headers.get("sec-fetch-site", "none") in ("same-origin", "none")
