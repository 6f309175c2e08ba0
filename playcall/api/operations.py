"""What an operator does: list, search, close and move conversations."""

from typing import Annotated

import fastapi
from fastapi import APIRouter

from playcall.api.bodies import In
from playcall.api.caller import Caller
from playcall.api.published import Public
from playcall.gateway.admin.search import Filters, Page, Query
from playcall.store.journal.conversations import Conversation

router = APIRouter(prefix="/v1", tags=["operations"])
Status = Public[Conversation]


class CloseIn(In):
    reason: str = ""


class MoveIn(In):
    release: str | None = None
    """Left out, the latest release of the conversation's agent."""


@router.get("/conversations")
async def list_conversations(playcall: Caller, filters: Annotated[Filters, fastapi.Query()]) -> Public[Page]:
    """Conversations, newest first."""
    return await playcall.search.find(Query(**dict(filters)))


@router.post("/search")
async def search_conversations(playcall: Caller, query: Query) -> Public[Page]:
    """Find conversations by their words and parameters. A POST keeps customers' details out of URLs."""
    return await playcall.search.find(query)


@router.post("/conversations/{conversation}/close")
async def close_conversation(playcall: Caller, conversation: str, body: CloseIn | None = None) -> Status:
    """End a conversation now. A write that has been sent is finished first."""
    await playcall.operations.close(conversation, body.reason if body else "")
    return await playcall.conversation(conversation)


@router.post("/conversations/{conversation}/move")
async def move_conversation(playcall: Caller, conversation: str, body: MoveIn | None = None) -> Status:
    """Carry a conversation on with another release of its agent."""
    await playcall.operations.move(conversation, body.release if body else None)
    return await playcall.conversation(conversation)
