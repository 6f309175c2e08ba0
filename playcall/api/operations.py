"""What an operator does: list, search, close and move conversations."""

from typing import Annotated

import fastapi
from fastapi import APIRouter

from playcall.api.caller import Caller
from playcall.api.shapes import ConversationOut, In, Out
from playcall.engine.records.requests import Owner
from playcall.gateway.admin.search import Filters, Query
from playcall.playbooks.definitions.base import State

router = APIRouter(prefix="/v1", tags=["operations"])


class ListedOut(Out):
    id: str
    agent: str
    release: str
    owner: Owner
    state: State
    started_at: float
    updated_at: float


class PageOut(Out):
    conversations: list[ListedOut]
    next: int | None
    """The `cursor` of the next page, if there is one."""


class CloseIn(In):
    reason: str = ""


class MoveIn(In):
    release: str | None = None
    """Left out, the latest release of the conversation's agent."""


@router.get("/conversations")
async def list_conversations(playcall: Caller, filters: Annotated[Filters, fastapi.Query()]) -> PageOut:
    """Conversations, newest first."""
    return PageOut.model_validate(await playcall.search.find(Query(**dict(filters))))


@router.post("/search")
async def search_conversations(playcall: Caller, query: Query) -> PageOut:
    """Find conversations by their words and parameters. A POST keeps customers' details out of URLs."""
    return PageOut.model_validate(await playcall.search.find(query))


@router.post("/conversations/{conversation}/close")
async def close_conversation(
    playcall: Caller, conversation: str, body: CloseIn | None = None
) -> ConversationOut:
    """End a conversation now. A write that has been sent is finished first."""
    await playcall.operations.close(conversation, body.reason if body else "")
    return ConversationOut.model_validate(await playcall.conversation(conversation))


@router.post("/conversations/{conversation}/move")
async def move_conversation(
    playcall: Caller, conversation: str, body: MoveIn | None = None
) -> ConversationOut:
    """Carry a conversation on with another release of its agent."""
    await playcall.operations.move(conversation, body.release if body else None)
    return ConversationOut.model_validate(await playcall.conversation(conversation))
