"""What every page is made with: its caller, its permission, its template and its headers."""

from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response, params
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict

from playcall.core.errors import BadInput, PlaycallError, Unauthenticated
from playcall.gateway.auth.authentication import PRINCIPAL
from playcall.gateway.auth.permissions import Permission, Principal
from playcall.gateway.auth.sign_ins import SignIns
from playcall.gateway.client import Playcall

if TYPE_CHECKING:
    from jinja2 import Environment

# Trusted Types make the browser itself refuse to turn a string into markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; form-action 'self'; base-uri 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'"
)
HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store"}


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    permission: Permission


SECTIONS = (
    Section("playbooks", "Playbooks", Permission.AUTHOR),
    Section("preview", "Preview", Permission.AUTHOR),
    Section("tools", "Tools", Permission.AUTHOR),
    Section("companion", "Companion", Permission.AUTHOR),
    Section("desk", "Desk", Permission.DESK),
    Section("conversations", "Conversations", Permission.SEARCH),
    Section("overview", "Overview", Permission.SEARCH),
)


@dataclass(frozen=True)
class ConsoleSettings:
    playcall: Playcall
    sign_ins: SignIns | None
    """None where every caller is an administrator."""
    folder: Path | None
    origins: tuple[str, ...]


class Body(BaseModel):
    """The JSON that a page's script sends."""

    model_config = ConfigDict(extra="forbid")


def setup_of(request: Request) -> ConsoleSettings:
    setup: ConsoleSettings = request.app.state.console
    return setup


def principal_of(request: Request) -> Principal | None:
    principal: Principal | None = request.scope[PRINCIPAL]
    return principal


def sections_of(principal: Principal | None) -> list[Section]:
    return [section for section in SECTIONS if principal and principal.may(section.permission)]


async def _caller(request: Request) -> Playcall:
    if (principal := principal_of(request)) is None:
        raise Unauthenticated("Sign in first.")
    return setup_of(request).playcall.acting_as(principal)


Caller = Annotated[Playcall, Depends(_caller)]


def page_router(permission: Permission | None) -> APIRouter:
    """For routes under /console that answer with HTML, even when they fail."""
    return APIRouter(prefix="/console", route_class=PageRoute, dependencies=_needing(permission))


def call_router(permission: Permission | None) -> APIRouter:
    """For routes under /console/api, which answer as the API does."""
    return APIRouter(prefix="/console/api", dependencies=_needing(permission))


def _needing(permission: Permission | None) -> list[params.Depends]:
    if permission is None:
        return []

    async def check(playcall: Caller) -> None:
        playcall.principal.require(permission)

    return [Depends(check)]


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except Unauthenticated:
                # Shown at the address that was asked for, so signing in needs no redirect.
                return render(request, "sign_in.html", status=401)
            except RequestValidationError as error:
                fault = error.errors()[0]
                return _failure(request, BadInput(f"{fault['loc'][-1]}: {fault['msg']}"))
            except PlaycallError as error:
                return _failure(request, error)

        return as_page


def _failure(request: Request, error: PlaycallError) -> Response:
    title = HTTPStatus(error.status).phrase.capitalize()
    return render(request, "error.html", status=error.status, title=title, message=str(error))


def render(
    request: Request,
    template: str,
    *,
    status: int = 200,
    data: Any = None,
    framed_by: Collection[str] = ("'none'",),
    **context: Any,
) -> Response:
    """`data` reaches the page's script, as `pageData`."""
    principal = principal_of(request)
    page = _templates().get_template(template)
    html = page.render(
        principal=principal,
        sections=sections_of(principal),
        section=(request.url.path.split("/")[2:] or [""])[0],
        signs_in=setup_of(request).sign_ins is not None,
        data=plain(data),
        **context,
    )
    policy = f"{POLICY}; frame-ancestors {' '.join(framed_by)}"
    return HTMLResponse(html.encode(errors="replace"), status, HEADERS | {"Content-Security-Policy": policy})


def answer(value: Any) -> Response:
    """JSON, from any mix of structs, dataclasses and definitions."""
    return Response(msgspec.json.encode(plain(value)), media_type="application/json", headers=HEADERS)


def plain(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda model: model.model_dump(mode="json"), str_keys=True)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("playcall.console"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {}  # Keys stay in their order.
    return templates
