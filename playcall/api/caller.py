"""Finds out who is calling, and ends their streams when their credential expires or is revoked."""

from typing import Annotated

from fastapi import Depends
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.status import WS_1008_POLICY_VIOLATION, WS_1012_SERVICE_RESTART
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playcall.api.errors import Problem, problem
from playcall.core.errors import PlaycallError, Unauthenticated, Unavailable
from playcall.gateway.auth.authentication import PRINCIPAL, Authenticator, bearer
from playcall.gateway.auth.permissions import Principal
from playcall.gateway.client import Playcall

SUBPROTOCOL = "playcall"
_BEARER = "bearer."
"""Browsers can set no other header on a WebSocket, and a URL would reach the logs of proxies."""


class AuthenticationMiddleware:
    """A request with no credential gets no principal, so every route that takes a `Caller` refuses it."""

    def __init__(self, app: ASGIApp, authenticate: Authenticator | None, default: Principal) -> None:
        self._app, self._authenticate, self._default = app, authenticate, default

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        response = _ResponseTracker(scope, receive, send)
        offered = [name for name in scope.get("subprotocols", ()) if name.startswith(_BEARER)]
        header = Headers(scope=scope).get("authorization")
        if self._authenticate is None or not (offered or header):
            scope[PRINCIPAL] = None if self._authenticate else self._default
            return await self._app(scope, receive, response.send)
        try:
            credential = offered[0].removeprefix(_BEARER) if offered else bearer(header or "")
            async with self._authenticate.while_valid(credential, streaming=response.is_open) as principal:
                scope[PRINCIPAL] = principal
                await self._app(scope, receive, response.send)
        except (Unauthenticated, Unavailable) as error:
            await response.end_with(error)


class _ResponseTracker:
    """Follows a response, in order to end it in the way that its client understands."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._begun = self._open = False

    def is_open(self) -> bool:
        """Whether this is a stream under way. Any other request, once let in, runs to its end."""
        return self._open

    async def send(self, message: Message) -> None:
        self._begun = True
        match message["type"]:
            case "websocket.accept":
                self._open = True
                if not message.get("subprotocol") and SUBPROTOCOL in self._scope.get("subprotocols", ()):
                    message = {**message, "subprotocol": SUBPROTOCOL}
            case "http.response.start":
                headers = MutableHeaders(raw=list(message.get("headers", [])))
                self._open = headers.get("content-type", "").startswith("text/event-stream")
                if self._scope.get(PRINCIPAL):  # A cached copy would outlive erasure.
                    headers.setdefault("Cache-Control", "no-store")
                    message = {**message, "headers": headers.raw}
            case "http.response.body":
                self._open &= message.get("more_body", False)
            case "websocket.close":
                self._open = False
        await self._send(message)

    async def end_with(self, error: PlaycallError) -> None:
        if not self._begun:
            await problem(error)(self._scope, self._receive, self._send)
        elif self._open and self._scope["type"] == "websocket":
            code = WS_1012_SERVICE_RESTART if isinstance(error, Unavailable) else WS_1008_POLICY_VIOLATION
            await self._send({"type": "websocket.close", "code": code, "reason": str(error)})
        elif self._open:
            event = f"event: error\ndata: {Problem.of(error.status, str(error)).model_dump_json()}\n\n"
            await self._send({"type": "http.response.body", "body": event.encode()})


class _Bearer(SecurityBase):
    """Only tells the OpenAPI description, and so `/docs` and generated clients, that a credential is needed."""

    model = HTTPBearer(description="An API key, a customer's token, or a JWT of the OIDC provider.")
    scheme_name = "bearer"

    async def __call__(self) -> None:
        pass


async def _caller(connection: HTTPConnection, _: Annotated[None, Depends(_Bearer())]) -> Playcall:
    if (principal := connection.scope[PRINCIPAL]) is None:
        raise Unauthenticated("Send a credential, as `Authorization: Bearer CREDENTIAL`.")
    playcall: Playcall = connection.app.state.playcall
    return playcall.acting_as(principal)


Caller = Annotated[Playcall, Depends(_caller)]
