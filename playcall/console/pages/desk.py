"""The desk. Its script works on tickets through the API."""

import time
from typing import Any, Literal

from fastapi import Request, Response
from msgspec.structs import asdict

from playcall.console.web import Caller, answer, call_router, page_router, render
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.desk.tickets import MAX_PAGE
from playcall.store.ticket_views import TicketSummary

pages, calls = page_router(Permission.DESK), call_router(Permission.DESK)

PAGE = 30
_EXCERPT = 160


@pages.get("/desk")
async def desk(request: Request, playcall: Caller) -> Response:
    principal = playcall.principal
    data = {
        "me": principal.actor,
        "supervises": principal.may(Permission.SUPERVISE),
        "searches": principal.may(Permission.SEARCH),
    }
    return render(request, "desk.html", data=data)


@calls.get("/desk")
async def board(
    playcall: Caller,
    state: Literal["waiting", "held", "closed"] = "waiting",
    queue: str = "",
    after: str = "",
) -> Response:
    """All that the desk shows beside a ticket. `now` lets it count waits by the server's clock."""
    desk = playcall.desk
    listed = await desk.tickets(state, queue=queue, after=after, limit=PAGE + 1)
    more = len(listed) > PAGE
    mine = await desk.tickets("held", holder=playcall.principal.actor, limit=MAX_PAGE)
    queues, people = list(map(asdict, await desk.queues())), list(map(asdict, await desk.people()))
    rows = {"mine": list(map(_row, mine)), "tickets": list(map(_row, listed[:PAGE]))}
    return answer({**rows, "now": time.time(), "queues": queues, "people": people, "more": more})


def _row(ticket: TicketSummary) -> dict[str, Any]:
    return asdict(ticket) | {"summary": ticket.summary[:_EXCERPT], "reason": ticket.reason[:_EXCERPT]}
