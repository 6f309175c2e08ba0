"""Tickets, queues and people."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Body, Depends
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field

from playcall.api.bodies import Cursor, Id, In, Out
from playcall.api.caller import Caller
from playcall.api.conversations import TranscriptOut
from playcall.api.published import Public
from playcall.core.messages import Part
from playcall.gateway.desk.staff import QueueLoad
from playcall.gateway.desk.tickets import Desk
from playcall.store.desk.people import Person, Status
from playcall.store.live import LiveEvent
from playcall.store.outbox import Delivery
from playcall.store.ticket_views import TicketDetails, TicketStateFilter, TicketSummary

router = APIRouter(prefix="/v1", tags=["desk"])
Events = AsyncIterator[LiveEvent]


class CommandIn(In):
    """A desk command."""

    id: Id | None = None
    """Sending an id again does nothing twice."""


class NextIn(In):
    queue: str = ""
    """Left out, any of the caller's queues."""


class FileIn(In):
    type: Literal["file"]
    url: str
    """Starts with https:// or http://."""
    name: str = ""
    media_type: str = ""


class ButtonsIn(In):
    type: Literal["buttons"]
    choices: list[str]
    """The client sends the chosen one back as the customer's text."""


class MessageIn(CommandIn):
    text: str = ""
    payload: Any = None
    """Rich content for the client to show."""
    parts: list[Annotated[FileIn | ButtonsIn, Field(discriminator="type")]] = []
    """Files and buttons that go with the text."""


class NoteIn(CommandIn):
    text: str


class ReleaseIn(CommandIn):
    note: str = ""


class TransferIn(ReleaseIn):
    queue: str = ""
    person: str = ""


class ResolveIn(CommandIn):
    summary: str = ""
    """What the person did. The bot is told, if it goes on."""
    keep: list[str] = []
    """The waits, follow-ups and events that the bot is still to act on. All others are cancelled."""


class HandBackIn(ResolveIn):
    speak: bool | None = None
    """Whether the bot speaks at once. Left out, it does if the customer had the last word."""


class CommandReasonIn(CommandIn):
    reason: str = ""


class PresenceIn(In):
    status: Status | None = None
    """Left out, the call is only a heartbeat."""


class LimitIn(In):
    person: str
    max_chats: int


class TicketsOut(Out):
    tickets: Public[list[TicketSummary]]


class TakenOut(Out):
    ticket: Public[TicketDetails | None]


class QueuesOut(Out):
    queues: Public[list[QueueLoad]]


class PeopleOut(Out):
    people: Public[list[Person]]


class DeliveriesOut(Out):
    deliveries: Public[list[Delivery]]


class RetriedOut(Out):
    retried: int


# A body whose fields all have defaults may be left out.
_Command = Annotated[CommandIn, Body(default_factory=CommandIn)]
_Next = Annotated[NextIn, Body(default_factory=NextIn)]
_Release = Annotated[ReleaseIn, Body(default_factory=ReleaseIn)]
_Resolve = Annotated[ResolveIn, Body(default_factory=ResolveIn)]
_HandBack = Annotated[HandBackIn, Body(default_factory=HandBackIn)]
_Reason = Annotated[CommandReasonIn, Body(default_factory=CommandReasonIn)]
_Presence = Annotated[PresenceIn, Body(default_factory=PresenceIn)]


@router.get("/tickets")
async def list_tickets(
    playcall: Caller,
    state: TicketStateFilter = "open",
    queue: str = "",
    holder: str = "",
    after: str = "",
    limit: int = 50,
) -> TicketsOut:
    """Open tickets in the order in which they are taken, or closed ones from the latest.

    For the next page, give the last ticket's id as `after`.
    """
    found = await playcall.desk.tickets(state, queue=queue, holder=holder, after=after, limit=limit)
    return TicketsOut(tickets=found)


@router.post("/tickets/next")
async def take_next_ticket(playcall: Caller, body: _Next) -> TakenOut:
    """Claim the most urgent waiting ticket for which the caller has the skills. Null if there is none."""
    return TakenOut(ticket=await playcall.desk.take_next(body.queue))


@router.get("/tickets/{ticket}")
async def get_ticket(playcall: Caller, ticket: str) -> Public[TicketDetails]:
    return await playcall.desk.ticket(ticket)


@router.get("/tickets/{ticket}/messages")
async def list_ticket_messages(playcall: Caller, ticket: str, after: Cursor = 0) -> TranscriptOut:
    """A page of the conversation, from its start to the ticket's end."""
    return TranscriptOut(messages=await playcall.desk.transcript(ticket, after=after))


@router.post("/tickets/{ticket}/reply")
async def reply_to_ticket(playcall: Caller, ticket: str, body: MessageIn) -> Public[TicketDetails]:
    """Send the customer a message. Only the holder can."""
    parts = msgspec.convert([dict(part) for part in body.parts], list[Part])
    return await playcall.desk.reply(ticket, body.text, payload=body.payload, parts=parts, id=body.id)


def _add_command(name: str, run: Callable[..., Awaitable[TicketDetails]], body_type: object) -> None:
    """A route that passes its body to a method of `Desk`, from which it has its path and its description."""

    async def command(playcall: Caller, ticket: str, body: Any) -> Public[TicketDetails]:
        return await run(playcall.desk, ticket, **dict(body))

    command.__annotations__["body"] = body_type
    path = "/tickets/{ticket}/" + run.__name__.replace("_", "-")
    router.post(path, name=name, description=inspect.getdoc(run))(command)


_add_command("claim_ticket", Desk.claim, _Command)
_add_command("note_on_ticket", Desk.note, NoteIn)
_add_command("transfer_ticket", Desk.transfer, TransferIn)
_add_command("release_ticket", Desk.release, _Release)
_add_command("resolve_ticket", Desk.resolve, _Resolve)
_add_command("hand_back_ticket", Desk.hand_back, _HandBack)
_add_command("approve_ticket", Desk.approve, _Command)
_add_command("reject_ticket", Desk.reject, _Reason)


@router.get("/conversations/{conversation}/ticket")
async def get_conversation_ticket(playcall: Caller, conversation: str) -> TakenOut:
    """The conversation's open ticket, or else the last that it had. Null if it has had none."""
    return TakenOut(ticket=await playcall.desk.ticket_of(conversation))


@router.post("/conversations/{conversation}/take-over")
async def take_over_conversation(playcall: Caller, conversation: str, body: _Reason) -> Public[TicketDetails]:
    """Take a conversation from the bot, even in the middle of a turn, or from whoever else has it."""
    return await playcall.desk.take_over(conversation, **dict(body))


@router.get("/desk/queues")
async def list_queues(playcall: Caller, agent: str | None = None) -> QueuesOut:
    """The agent's queues. Only the caller's own are counted."""
    return QueuesOut(queues=await playcall.desk.queues(agent))


@router.get("/desk/people")
async def list_people(playcall: Caller) -> PeopleOut:
    return PeopleOut(people=await playcall.desk.people())


@router.put("/desk/presence")
async def set_presence(playcall: Caller, body: _Presence) -> Public[Person]:
    return await playcall.desk.set_presence(body.status)


@router.put("/desk/limit")
async def set_limit(playcall: Caller, body: LimitIn) -> Public[Person]:
    """How many tickets a person may hold at once."""
    return await playcall.desk.set_limit(body.person, body.max_chats)


async def _watch(playcall: Caller) -> Events:
    """A dependency, so that a refusal still gets its HTTP status."""
    return playcall.desk.watch()


@router.get("/desk/stream", response_class=EventSourceResponse)
async def watch_desk(events: Annotated[Events, Depends(_watch)]) -> AsyncIterator[ServerSentEvent]:
    """`ready`, then `ticket` and `presence` events. They only say what to read again, and can be lost."""
    async for event in events:
        yield ServerSentEvent(event=event.type, data=event.data)


@router.get("/webhooks/failing")
async def list_failing_webhooks(playcall: Caller) -> DeliveriesOut:
    """Deliveries whose last attempt failed, the oldest first."""
    return DeliveriesOut(deliveries=await playcall.desk.failing_webhooks())


@router.post("/webhooks/retry")
async def retry_webhooks(playcall: Caller) -> RetriedOut:
    """Send again every delivery that was given up."""
    return RetriedOut(retried=await playcall.desk.retry_webhooks())
