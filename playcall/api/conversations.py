"""Turns and messages."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, cast

from fastapi import APIRouter, Depends
from fastapi.sse import EventSourceResponse, ServerSentEvent

from playcall.api.bodies import Cursor, Id, In, LastEventId, Out
from playcall.api.caller import Caller
from playcall.api.errors import error_event
from playcall.api.published import Public, public
from playcall.core.errors import PlaycallError
from playcall.engine.records.requests import ClientResult, Event, Reply
from playcall.gateway.chat import TurnOptions
from playcall.store.journal.conversations import Conversation, TranscriptMessage
from playcall.store.live import LiveEvent

router = APIRouter(prefix="/v1/conversations/{conversation}", tags=["conversations"])

Started = tuple[LiveEvent | Reply, AsyncIterator[LiveEvent | Reply]]


class EventIn(In):
    name: str
    data: Any = None


class ToolResultIn(In):
    id: str = ""
    """The call's id. Left out, the result answers the call that is open."""
    output: Any = None
    error: str = ""


class TurnIn(In):
    """Has exactly one of `text`, `event` and `tool_result`."""

    id: Id | None = None
    """Sending an id again gives the same reply. Without one, a retry counts as a new turn."""
    text: str = ""
    event: EventIn | None = None
    tool_result: ToolResultIn | None = None
    language: str = ""
    parameters: dict[str, Any] = {}
    """Merged into the session parameters. Null deletes one."""
    trusted: dict[str, Any] = {}
    """Parameters that the client application vouches for, such as who the customer is."""
    secrets: dict[str, str] = {}
    """The customer's credentials, for tools. They reach no history, journal or prompt."""
    agent: str | None = None
    """Which agent a new conversation is with. Left out, the one last deployed."""
    playbook: str = ""
    """Carry on in this playbook if it is the active one; otherwise drop those that are open and start it."""

    def options(self) -> TurnOptions:
        options = {name: value for name, value in self if name != "text"}
        options["event"] = self.event and Event(**dict(self.event))
        options["tool_result"] = self.tool_result and ClientResult(**dict(self.tool_result))
        return cast(TurnOptions, options)


class TranscriptOut(Out):
    messages: Public[list[TranscriptMessage]]


@router.post("/turns")
async def send_turn(playcall: Caller, conversation: str, turn: TurnIn) -> Public[Reply]:
    """Send a turn, starting the conversation if need be, and wait for its reply."""
    return await playcall.send(conversation, turn.text, **turn.options())


async def _start(playcall: Caller, conversation: str, turn: TurnIn) -> Started:
    """Waits for the first event, so that a refusal still gets its HTTP status."""
    events = playcall.stream(conversation, turn.text, **turn.options())
    return await anext(events), events


@router.post("/turns/stream", response_class=EventSourceResponse)
async def stream_turn(started: Annotated[Started, Depends(_start)]) -> AsyncIterator[ServerSentEvent]:
    """Send a turn, and get `thinking`, `token`, `discard`, `tool` and `tool_done` events, then `reply`.

    `discard` withdraws the tokens since the last `thinking`. Only the reply is the record.
    """
    event, rest = started
    try:
        while isinstance(event, LiveEvent):
            yield ServerSentEvent(event=event.type, data=event.data)
            event = await anext(rest)
        yield ServerSentEvent(event="reply", data=public(event))
    except PlaycallError as error:
        yield error_event(error)


@router.get("")
async def get_conversation(playcall: Caller, conversation: str) -> Public[Conversation]:
    """The conversation's status, with any function call that waits for the client."""
    return await playcall.conversation(conversation)


@router.get("/messages")
async def list_messages(playcall: Caller, conversation: str, after: Cursor = 0) -> TranscriptOut:
    """A page of the transcript. Go on from the last cursor until a page is empty."""
    return TranscriptOut(messages=await playcall.messages(conversation, after=after))


@router.get("/messages/stream", response_class=EventSourceResponse, dependencies=[Depends(get_conversation)])
async def follow_messages(
    playcall: Caller, conversation: str, after: Cursor = 0, last_event_id: LastEventId = 0
) -> AsyncIterator[ServerSentEvent]:
    """Every message as it comes, unasked ones included, then `end`. It resumes from `Last-Event-ID`."""
    async for page in playcall.follow(conversation, after=max(after, last_event_id)):
        for message, following in zip(page, [*page[1:], None], strict=True):
            # The messages of one reply share a cursor, so only the last of them may move it.
            cursor = None if following and following.cursor == message.cursor else str(message.cursor)
            yield ServerSentEvent(event="message", id=cursor, data=public(message))
    yield ServerSentEvent(event="end", data={})
