"""The machine's one entry point, and the rules by which a request is let in."""

from copy import copy
from typing import Any, NamedTuple

from msgspec.structs import replace

from playcall.playbooks.definitions.base import State
from playcall.playbooks.errors import Busy, Conflict, Ended, Forbidden, TooLarge
from playcall.playbooks.facts import Fact, Kind, Unstored
from playcall.playbooks.flows.holders import FlowHolder, RuledHolder
from playcall.playbooks.machine.bulk import MAX_INBOX_BYTES, MAX_UNSTORED_BYTES, size
from playcall.playbooks.machine.context import ENGINE
from playcall.playbooks.machine.conversation import Root, RootHolder
from playcall.playbooks.machine.effects import Arrived, Effect, Flush, Input
from playcall.playbooks.machine.holder import MAX_EARLY_EVENTS, Holder
from playcall.playbooks.machine.requests import Request, Turn
from playcall.playbooks.machine.rules import Rules
from playcall.playbooks.machine.state import Baton, Child, FlowRun, Invocation, Outcome, Session
from playcall.playbooks.messages import Record

MAX_INBOX = 8
MAX_HELD_MESSAGES = 16
MAX_SESSION_BYTES = 64_000

Frame = Root | Child

_HOLDERS: dict[type[Frame], type[Holder[Any]]] = {
    Root: RootHolder,
    Invocation: RuledHolder,
    FlowRun: FlowHolder,
}


class Start(Record, frozen=True, kw_only=True, tag="start"):
    conversation: str
    release: str
    agent: str
    rules: Rules
    nonce: str
    follows: str = ""
    """The earlier conversation that this one carries on from."""


class Position(NamedTuple):
    """The state of whichever workflow holds the floor."""

    frame: Frame
    baton: Baton


def start(begin: Start, now: float) -> Position:
    """The position of a new conversation. Its first input is `Begin`."""
    rules = begin.rules
    session = Session(
        conversation=begin.conversation,
        release=begin.release,
        language=rules.language,
        parameters=rules.defaults,
        trusted=rules.trusted,
    )
    journal = Unstored(facts=(Fact(kind=Kind.STARTED, actor=ENGINE, at=now, body=begin),))
    return Position(Root(), Baton(session=session, rules=rules, nonce=begin.nonce, journal=journal))


def step(position: Position, incoming: Input, now: float) -> tuple[Position, list[Effect]]:
    """Pure: the same position, input and time always give the same result, and nothing given is changed."""
    if isinstance(incoming, Arrived):
        return position._replace(
            baton=replace(position.baton, inbox=(*position.baton.inbox, incoming.request))
        ), []
    baton = replace(position.baton, turn=copy(position.baton.turn))
    holder = _HOLDERS[type(position.frame)](baton, copy(position.frame), now)
    holder.run(incoming)
    if size(baton.journal) > MAX_UNSTORED_BYTES:
        holder.effects.insert(0, Flush())
    return Position(holder.frame, baton), holder.effects


def after_loss(stale: Baton, stored: int, workflow: str) -> tuple[Outcome, Baton]:
    """What a caller goes on with when its child is gone. Only the store knows where the journal goes on."""
    baton = replace(
        stale,
        journal=Unstored(stored=stored, last_answer=stored),
        counter=max(stale.counter, stored),
        stack=stale.stack[:-1],
        inbox=(),
        turn=None,
        command=None,
    )
    return Outcome(
        state=State.FAILED, reason=f"Workflow {workflow} was ended from outside.", lost=True
    ), baton


def is_open(baton: Baton, request: str) -> bool:
    """Whether a request with this id has been accepted and has no reply yet."""
    return any(item and item.id == request for item in (baton.turn, baton.command, *baton.inbox))


def admit(position: Position, request: Request) -> None:
    """Raise if a new request must be refused. A refused request leaves no trace."""
    frame, baton = position
    if isinstance(frame, Root) and frame.owner == "nobody":
        raise Ended(f"Conversation {baton.session.conversation} has ended. Start one with another id.")
    if len(baton.inbox) >= MAX_INBOX:
        raise Busy(f"{MAX_INBOX} messages are already waiting in this conversation. Try again shortly.")
    if baton.inbox and size((baton.inbox, request)) > MAX_INBOX_BYTES:
        raise Busy(f"The messages that wait would take over {MAX_INBOX_BYTES:,} bytes. Try again shortly.")
    if not isinstance(request, Turn):
        return
    if names := sorted(request.parameters.keys() & {*baton.session.trusted, *request.trusted}):
        raise Forbidden(f"Only the client application may set {', '.join(names)}, in the `trusted` field.")
    if request.text and isinstance(frame, Invocation) and len(frame.held) >= MAX_HELD_MESSAGES:
        raise Conflict("The conversation waits for the result of a function call. Send that first.")
    if request.event and request.event.name in baton.rules.events:
        awaited = any(errand.name == request.event.name and not errand.arrived for errand in baton.errands)
        if not awaited and len(baton.early) >= MAX_EARLY_EVENTS:
            raise Conflict(f"{MAX_EARLY_EVENTS} events are already kept that nothing waits for.")
    changes = request.parameters | request.trusted
    if changes and (taken := size(baton.session.parameters | changes)) > MAX_SESSION_BYTES:
        raise TooLarge(f"Session parameters would take {taken:,} bytes; the limit is {MAX_SESSION_BYTES:,}.")
