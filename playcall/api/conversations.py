"""Turns and messages."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from playcall.api.caller import Caller
from playcall.api.errors import Problem
from playcall.api.shapes import ConversationOut, LineOut, ReplyOut, TranscriptOut, TurnIn
from playcall.core.errors import PlaycallError
from playcall.engine.records.requests import Reply
from playcall.store.live import LiveEvent

router = APIRouter(prefix="/v1/conversations/{conversation}", tags=["conversations"])

_LAST_CURSOR = 2**31 - 1
Cursor = Annotated[int, Query(ge=0, le=_LAST_CURSOR, description="Only messages after this cursor.")]
Begun = tuple[LiveEvent | Reply, AsyncIterator[LiveEvent | Reply]]


@router.post("/turns")
async def send_turn(playcall: Caller, conversation: str, turn: TurnIn) -> ReplyOut:
    """Send a turn, starting the conversation if need be, and wait for its reply."""
    return ReplyOut.model_validate(await playcall.send(conversation, turn.text, **turn.options()))


async def _begun(playcall: Caller, conversation: str, turn: TurnIn) -> Begun:
    """Waits for the first event, so that a refusal still gets its HTTP status."""
    events = playcall.stream(conversation, turn.text, **turn.options())
    return await anext(events), events


@router.post("/turns/stream", response_class=EventSourceResponse)
async def stream_turn(begun: Annotated[Begun, Depends(_begun)]) -> AsyncIterator[ServerSentEvent]:
    """Send a turn, and get `thinking`, `token`, `discard`, `tool` and `tool_done` events, then `reply`.

    `discard` withdraws the tokens since the last `thinking`. Only the reply is the record.
    """
    event, rest = begun
    try:
        while isinstance(event, LiveEvent):
            yield ServerSentEvent(event=event.type, data=event.data)
            event = await anext(rest)
        yield ServerSentEvent(event="reply", data=ReplyOut.model_validate(event))
    except PlaycallError as error:
        yield ServerSentEvent(event="error", data=Problem.of(error.status, str(error)))


@router.get("")
async def get_conversation(playcall: Caller, conversation: str) -> ConversationOut:
    """Where the conversation stands, with any function call that waits for the client."""
    return ConversationOut.model_validate(await playcall.conversation(conversation))


@router.get("/messages")
async def list_messages(playcall: Caller, conversation: str, after: Cursor = 0) -> TranscriptOut:
    """A page of the transcript. Go on from the last cursor until a page is empty."""
    return TranscriptOut.model_validate({"messages": await playcall.messages(conversation, after=after)})


@router.get("/messages/stream", response_class=EventSourceResponse, dependencies=[Depends(get_conversation)])
async def follow_messages(
    playcall: Caller,
    conversation: str,
    after: Cursor = 0,
    last_event_id: Annotated[int, Header(ge=0, le=_LAST_CURSOR)] = 0,
) -> AsyncIterator[ServerSentEvent]:
    """Every message as it comes, unasked ones included, then `end`. It resumes from `Last-Event-ID`."""
    async for lines in playcall.follow(conversation, after=max(after, last_event_id)):
        for line, following in zip(lines, [*lines[1:], None], strict=True):
            # The messages of one reply share a cursor, so only the last of them may move it.
            cursor = None if following and following.cursor == line.cursor else str(line.cursor)
            yield ServerSentEvent(event="message", id=cursor, data=LineOut.model_validate(line))
    yield ServerSentEvent(event="end", data={})
