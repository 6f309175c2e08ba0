"""Adds the console to the HTTP application, whose guards and authentication it shares."""

from collections.abc import Collection
from pathlib import Path

from fastapi import APIRouter, FastAPI

from playcall.console.cookie import CookieAsBearer
from playcall.console.pages import chat, conversations, desk, home, overview, preview, studio
from playcall.console.web import ConsoleSettings
from playcall.gateway.auth.sign_ins import SignIns
from playcall.gateway.client import Playcall

_PAGES = (home, studio, preview, desk, conversations, overview, chat)
ROUTERS = [value for page in _PAGES for value in vars(page).values() if isinstance(value, APIRouter)]


def add_console(
    app: FastAPI,
    playcall: Playcall,
    *,
    sign_ins: SignIns | None = None,
    folder: Path | None = None,
    origins: Collection[str] = (),
) -> FastAPI:
    """`folder` is the agent that authors edit, and `origins` are the sites that may embed the chat page."""
    app.state.console = ConsoleSettings(playcall, sign_ins, folder, tuple(origins))
    if sign_ins:
        app.add_middleware(CookieAsBearer, sign_ins=sign_ins)
    for router in ROUTERS:
        app.include_router(router, include_in_schema=False)
    return app
