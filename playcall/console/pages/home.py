"""The way in: the first page, signing in and out, and the static files."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.staticfiles import StaticFiles

from playcall.console.cookie import COOKIE, OWN_HEADER
from playcall.console.web import HEADERS, Body, Caller, call_router, page_router, sections_of, setup_of
from playcall.core.errors import Conflict, Forbidden
from playcall.gateway.auth.sign_ins import SignIns

root, pages, calls = APIRouter(), page_router(None), call_router(None)
_static = StaticFiles(packages=[("playcall.console", "static")])


class Credential(Body):
    credential: str


@root.get("/")
async def lead_to_console() -> Response:
    return RedirectResponse("/console/")


@root.get("/console/static/{name}")
async def static_file(request: Request, name: str) -> Response:
    response = await _static.get_response(name, request.scope)
    response.headers.update(HEADERS | {"Cache-Control": "no-cache"})
    return response


@pages.get("/")
async def first_page(playcall: Caller) -> Response:
    if not (sections := sections_of(playcall.principal)):
        raise Forbidden("The console is for the roles author, agent, supervisor, auditor and admin.")
    return RedirectResponse(f"/console/{sections[0].name}")


@calls.post("/sign-in")
async def sign_in(request: Request, body: Credential) -> Response:
    value = await _sign_ins(request).open(body.credential.strip().removeprefix("Bearer ").strip())
    response = Response(status_code=204, headers=HEADERS)
    # A proxy ends TLS, so only the browser knows which scheme it uses.
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, value, httponly=True, samesite="lax", secure=secure)
    return response


@calls.post("/sign-out")
async def sign_out(request: Request) -> Response:
    await _sign_ins(request).close(request.cookies.get(COOKIE, ""))
    response = Response(status_code=204, headers=HEADERS | {"Clear-Site-Data": '"storage"'})
    response.delete_cookie(COOKIE)
    return response


def _sign_ins(request: Request) -> SignIns:
    if OWN_HEADER not in request.headers:
        raise Forbidden("Only the console's own pages sign in and out.")
    if (sign_ins := setup_of(request).sign_ins) is None:
        raise Conflict("This server has no sign-in: every caller is an administrator.")
    return sign_ins
