"""The HTTP application."""

import json
import re
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from playcall.api import audit, companion, conversations, desk, incidents, keys, operations, privacy
from playcall.api.caller import AuthenticationMiddleware
from playcall.api.errors import Problem, handle_errors
from playcall.api.guard import LOOPBACK_HOSTS, SameSiteGuard
from playcall.api.published import RELEASED_NAMES
from playcall.api.reference import router as reference
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.client import Playcall

MAX_BODY_BYTES = 1_000_000
_ROUTES = (conversations, desk, companion, audit, privacy, keys, operations, incidents)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        text = json.dumps(super().openapi())
        for name, released in RELEASED_NAMES.items():
            text = text.replace(f'"title": "{name}"', f'"title": "{released.rpartition("__")[2]}"')
            text = re.sub(rf'(?<=["/]){name}"', f'{released}"', text)
        return dict(json.loads(text))


def create_app(
    playcall: Playcall,
    *,
    authenticate: Authenticator | None = None,
    hosts: Collection[str] | None = LOOPBACK_HOSTS,
    origins: Collection[str] = (),
) -> FastAPI:
    """Without `authenticate` every caller is `playcall`'s own principal, which is safe only on loopback."""
    app = _App(
        title="Playcall",
        version=version("playcall"),
        max_body_size=MAX_BODY_BYTES,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        docs_url=None,
        redoc_url=None,
    )
    app.state.playcall = playcall
    handle_errors(app)
    app.add_middleware(AuthenticationMiddleware, authenticate=authenticate, default=playcall.principal)
    app.add_middleware(SameSiteGuard, hosts=hosts, origins=origins)
    for router in (*(module.router for module in _ROUTES), reference):
        app.include_router(router)

    @app.get("/healthz", tags=["health"])
    async def health() -> dict[str, str]:
        """200 once turns can be served; otherwise 503, with the cause."""
        await playcall.check_ready()
        return {"status": "ok"}

    return app
