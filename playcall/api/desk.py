"""Tickets, queues and people."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Body, Depends
from fastapi.sse import EventSourceResponse, ServerSentEvent

from playcall.api import desk_shapes as shapes
from playcall.api.caller import Caller
from playcall.api.conversations import Cursor
from playcall.api.desk_shapes import CaseOut
from playcall.api.shapes import TranscriptOut
from playcall.store.cases import Which
from playcall.store.live import LiveEvent

router = APIRouter(prefix="/v1", tags=["desk"])

# A body whose fields all have defaults may be left out.
_Order = Annotated[shapes.OrderIn, Body(default_factory=shapes.OrderIn)]
_Next = Annotated[shapes.NextIn, Body(default_factory=shapes.NextIn)]
_Release = Annotated[shapes.ReleaseIn, Body(default_factory=shapes.ReleaseIn)]
_Resolve = Annotated[shapes.ResolveIn, Body(default_factory=shapes.ResolveIn)]
_HandBack = Annotated[shapes.HandBackIn, Body(default_factory=shapes.HandBackIn)]
_Reason = Annotated[shapes.ReasonIn, Body(default_factory=shapes.ReasonIn)]
_Presence = Annotated[shapes.PresenceIn, Body(default_factory=shapes.PresenceIn)]


@router.get("/tickets")
async def list_tickets(
    playcall: Caller,
    state: Which = "open",
    queue: str = "",
    holder: str = "",
    after: str = "",
    limit: int = 50,
) -> shapes.TicketsOut:
    """Open tickets in the order in which they are taken, or closed ones from the latest.

    For the next page, give the last ticket's id as `after`.
    """
    found = await playcall.desk.tickets(state, queue=queue, holder=holder, after=after, limit=limit)
    return shapes.TicketsOut.model_validate({"tickets": found})


@router.post("/tickets/next")
async def take_next_ticket(playcall: Caller, body: _Next) -> shapes.TakenOut:
    """Claim the most urgent waiting ticket for which the caller has the skills. Null if there is none."""
    return shapes.TakenOut.model_validate({"ticket": await playcall.desk.take_next(body.queue)})


@router.get("/tickets/{ticket}")
async def get_ticket(playcall: Caller, ticket: str) -> CaseOut:
    return CaseOut.model_validate(await playcall.desk.ticket(ticket))


@router.get("/tickets/{ticket}/messages")
async def list_ticket_messages(playcall: Caller, ticket: str, after: Cursor = 0) -> TranscriptOut:
    """A page of the conversation, from its start to the ticket's end."""
    return TranscriptOut.model_validate({"messages": await playcall.desk.transcript(ticket, after=after)})


@router.post("/tickets/{ticket}/claim")
async def claim_ticket(playcall: Caller, ticket: str, body: _Order) -> CaseOut:
    """Claiming a ticket that one holds shows that one has not gone quiet."""
    return CaseOut.model_validate(await playcall.desk.claim(ticket, **dict(body)))


@router.post("/tickets/{ticket}/reply")
async def reply_to_ticket(playcall: Caller, ticket: str, body: shapes.MessageIn) -> CaseOut:
    """Send the customer a message. Only the holder can."""
    return CaseOut.model_validate(await playcall.desk.reply(ticket, **dict(body)))


@router.post("/tickets/{ticket}/note")
async def note_on_ticket(playcall: Caller, ticket: str, body: shapes.NoteIn) -> CaseOut:
    """For colleagues. Neither the customer nor the bot ever sees it."""
    return CaseOut.model_validate(await playcall.desk.note(ticket, **dict(body)))


@router.post("/tickets/{ticket}/transfer")
async def transfer_ticket(playcall: Caller, ticket: str, body: shapes.TransferIn) -> CaseOut:
    """To wait in another queue, or to be held by a person who is available."""
    return CaseOut.model_validate(await playcall.desk.transfer(ticket, **dict(body)))


@router.post("/tickets/{ticket}/release")
async def release_ticket(playcall: Caller, ticket: str, body: _Release) -> CaseOut:
    """Put the ticket back in its queue, where it keeps its place."""
    return CaseOut.model_validate(await playcall.desk.release(ticket, **dict(body)))


@router.post("/tickets/{ticket}/resolve")
async def resolve_ticket(playcall: Caller, ticket: str, body: _Resolve) -> CaseOut:
    """End the conversation, unless waits are kept: then it sleeps until one of them ends."""
    return CaseOut.model_validate(await playcall.desk.resolve(ticket, **dict(body)))


@router.post("/tickets/{ticket}/hand-back")
async def hand_back_ticket(playcall: Caller, ticket: str, body: _HandBack) -> CaseOut:
    """The bot goes on where it stopped, and is told what was said meanwhile."""
    return CaseOut.model_validate(await playcall.desk.hand_back(ticket, **dict(body)))


@router.post("/tickets/{ticket}/approve")
async def approve_ticket(playcall: Caller, ticket: str, body: _Order) -> CaseOut:
    """The bot makes exactly the call in the ticket's `approval`, and goes on."""
    return CaseOut.model_validate(await playcall.desk.approve(ticket, **dict(body)))


@router.post("/tickets/{ticket}/reject")
async def reject_ticket(playcall: Caller, ticket: str, body: _Reason) -> CaseOut:
    """The bot goes on without the call. It is told the reason, and may pass that on."""
    return CaseOut.model_validate(await playcall.desk.reject(ticket, **dict(body)))


@router.get("/conversations/{conversation}/ticket")
async def get_conversation_ticket(playcall: Caller, conversation: str) -> shapes.TakenOut:
    """The conversation's open ticket, or else the last that it had. Null if it has had none."""
    return shapes.TakenOut.model_validate({"ticket": await playcall.desk.ticket_of(conversation)})


@router.post("/conversations/{conversation}/take-over")
async def take_over_conversation(playcall: Caller, conversation: str, body: _Reason) -> CaseOut:
    """Take a conversation from the bot, even in the middle of a turn, or from whoever else has it."""
    return CaseOut.model_validate(await playcall.desk.take_over(conversation, **dict(body)))


@router.get("/desk/queues")
async def list_queues(playcall: Caller, agent: str | None = None) -> shapes.QueuesOut:
    """The agent's queues. Only the caller's own are counted."""
    return shapes.QueuesOut.model_validate({"queues": await playcall.desk.queues(agent)})


@router.get("/desk/people")
async def list_people(playcall: Caller) -> shapes.PeopleOut:
    return shapes.PeopleOut.model_validate({"people": await playcall.desk.people()})


@router.put("/desk/presence")
async def set_presence(playcall: Caller, body: _Presence) -> shapes.PersonOut:
    return shapes.PersonOut.model_validate(await playcall.desk.set_presence(body.status))


@router.put("/desk/limit")
async def set_limit(playcall: Caller, body: shapes.LimitIn) -> shapes.PersonOut:
    """How many tickets a person may hold at once."""
    return shapes.PersonOut.model_validate(await playcall.desk.set_limit(body.person, body.max_chats))


async def _news(playcall: Caller) -> AsyncIterator[LiveEvent]:
    """A dependency, so that a refusal still gets its HTTP status."""
    return playcall.desk.watch()


@router.get("/desk/stream", response_class=EventSourceResponse)
async def watch_desk(
    news: Annotated[AsyncIterator[LiveEvent], Depends(_news)],
) -> AsyncIterator[ServerSentEvent]:
    """`ready`, then `ticket` and `presence` events. They only say what to read again, and can be lost."""
    async for event in news:
        yield ServerSentEvent(event=event.type, data=event.data)


@router.get("/webhooks/failing")
async def list_failing_webhooks(playcall: Caller) -> shapes.DeliveriesOut:
    """Deliveries whose last attempt failed, the oldest first."""
    return shapes.DeliveriesOut.model_validate({"deliveries": await playcall.desk.failing_webhooks()})


@router.post("/webhooks/retry")
async def retry_webhooks(playcall: Caller) -> shapes.RetriedOut:
    """Send again every delivery that was given up."""
    return shapes.RetriedOut(retried=await playcall.desk.retry_webhooks())
