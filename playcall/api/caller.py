"""Finds out who is calling."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from playcall.gateway.access import Principal
from playcall.gateway.client import Playcall

Authenticate = Callable[[HTTPConnection], Awaitable[Principal]]
"""Raises `Unauthenticated`."""


async def _caller(connection: HTTPConnection) -> Playcall:
    state = connection.app.state
    playcall: Playcall = state.playcall
    return playcall.acting_as(await state.authenticate(connection)) if state.authenticate else playcall


Caller = Annotated[Playcall, Depends(_caller)]
