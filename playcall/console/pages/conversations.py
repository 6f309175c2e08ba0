"""Finding conversations, and looking into one."""

from fastapi import Request, Response
from msgspec.structs import asdict

from playcall.console.web import Caller, answer, call_router, page_router, render, setup_of
from playcall.gateway.admin.search import Query
from playcall.gateway.auth.permissions import Permission

pages, calls = page_router(Permission.SEARCH), call_router(Permission.SEARCH)
audits = call_router(Permission.AUDIT)


@pages.get("/conversations")
async def conversations(request: Request) -> Response:
    return render(request, "conversations.html")


@calls.post("/conversations")
async def search(playcall: Caller, query: Query) -> Response:
    """A POST keeps customers' details out of addresses and the browser's history."""
    page = await playcall.search.find(query)
    openings = await playcall.search.openings(page.conversations)
    rows = [asdict(listed) | {"opening": openings[listed.id]} for listed in page.conversations]
    return answer({"conversations": rows, "next": page.next})


@pages.get("/conversations/{conversation}")
async def conversation(request: Request, playcall: Caller, conversation: str) -> Response:
    found = await playcall.search.inspect(conversation)
    data = {
        "conversation": asdict(found.conversation),
        "messages": found.messages,
        "may": [permission for permission in Permission if playcall.principal.may(permission)],
        "hasDraft": setup_of(request).folder is not None,
    }
    return render(request, "conversation.html", data=data)


@audits.post("/conversations/{conversation}/replay")
async def replay(request: Request, playcall: Caller, conversation: str) -> Response:
    return answer(await playcall.replays.compare(conversation, setup_of(request).folder))
