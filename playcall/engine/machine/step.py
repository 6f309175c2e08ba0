"""The machine's one entry point, `step`, and the rules by which a request is let in.

A conversation has one frame for each open workflow: the root, and a stack of playbooks and flows. A step gives one
input to the frame of the active workflow. That frame's handler changes the state, records journal events and adds
effects until it needs a result, which the driver gives back as the next input. (The `handlers` that an author
writes in a playbook are something else: see `triggers.py`.)

    StepContext (context.py)               records, speaks, replies, opens and closes frames
      FrameHandler (frame.py)              the loop; the inbox, timers and waits
        DeskHandler (desk.py)              tickets, while people have the conversation
          ConversationHandler              the root: starts the bot, escalates and closes
        ChildHandler (child.py)            confirmation and approval, children, suspension
          PlaybookHandler (playbook.py)    model calls and their moves
          FlowHandler (flow.py)            the steps of a flow
"""

from copy import copy
from typing import Any, NamedTuple

from msgspec.structs import replace

from playcall.core.errors import Busy, Conflict, Ended, Forbidden, TooLarge
from playcall.core.journal import UnstoredEvents
from playcall.core.session import MAX_SESSION_BYTES, Session
from playcall.engine import events, versions
from playcall.engine.machine.conversation import ConversationHandler
from playcall.engine.machine.desk import Root
from playcall.engine.machine.flow import FlowHandler
from playcall.engine.machine.frame import MAX_EARLY_EVENTS, FrameHandler
from playcall.engine.machine.playbook import PlaybookHandler
from playcall.engine.machine.size_limits import MAX_INBOX_BYTES, MAX_UNSTORED_BYTES, size
from playcall.engine.records.effects import Arrived, Effect, Flush, Input, Upgrade
from playcall.engine.records.requests import Request, Turn
from playcall.engine.records.state import Child, ConversationState, FlowFrame, Outcome, PlaybookFrame, Start
from playcall.playbooks.definitions.base import State

MAX_INBOX = 8
MAX_HELD_MESSAGES = 16

Frame = Root | Child

_HANDLERS: dict[type[Frame], type[FrameHandler[Any]]] = {
    Root: ConversationHandler,
    PlaybookFrame: PlaybookHandler,
    FlowFrame: FlowHandler,
}


class Position(NamedTuple):
    """The state of the active workflow."""

    frame: Frame
    state: ConversationState


def start(begin: Start, now: float) -> Position:
    """The position of a new conversation. Its first input is `Begin`."""
    rules = begin.rules
    session = Session(
        conversation=begin.conversation,
        release=begin.release,
        language=rules.language,
        parameters=rules.defaults,
        trusted=rules.trusted,
        version=begin.version,
    )
    journal = UnstoredEvents(events=(events.event_of(begin, now),))
    return Position(
        Root(), ConversationState(session=session, rules=rules, nonce=begin.nonce, journal=journal)
    )


def step(position: Position, incoming: Input, now: float) -> tuple[Position, list[Effect]]:
    """Pure: the same position, input and time always give the same result, and nothing given is changed."""
    versions.require(incoming.version if isinstance(incoming, Upgrade) else position.state.session.version)
    if isinstance(incoming, Arrived):
        return position._replace(
            state=replace(position.state, inbox=(*position.state.inbox, incoming.request))
        ), []
    state = replace(position.state, turn=copy(position.state.turn))
    handler = _HANDLERS[type(position.frame)](state, copy(position.frame), now)
    handler.run(incoming)
    if size(state.journal) > MAX_UNSTORED_BYTES:
        handler.effects.insert(0, Flush())
    return Position(handler.frame, state), handler.effects


def after_loss(stale: ConversationState, stored: int, workflow: str) -> tuple[Outcome, ConversationState]:
    """What a caller goes on with when its child is gone. Only the store knows where the journal goes on."""
    state = replace(
        stale,
        journal=UnstoredEvents(stored=stored, last_answer=stored),
        counter=max(stale.counter, stored),
        stack=stale.stack[:-1],
        inbox=(),
        turn=None,
        command=None,
    )
    return Outcome(
        state=State.FAILED, reason=f"Workflow {workflow} was ended from outside.", lost=True
    ), state


def is_open(state: ConversationState, request: str) -> bool:
    """Whether a request with this id has been accepted and has no reply yet."""
    return any(item and item.id == request for item in (state.turn, state.command, *state.inbox))


def admit(position: Position, request: Request) -> None:
    """Raise if a new request must be refused. A refused request leaves no trace."""
    frame, state = position
    if isinstance(frame, Root) and frame.owner == "nobody":
        raise Ended(f"Conversation {state.session.conversation} has ended. Start one with another id.")
    if len(state.inbox) >= MAX_INBOX:
        raise Busy(f"{MAX_INBOX} messages are already waiting in this conversation. Try again shortly.")
    if state.inbox and size((state.inbox, request)) > MAX_INBOX_BYTES:
        raise Busy(f"The messages that wait would take over {MAX_INBOX_BYTES:,} bytes. Try again shortly.")
    if not isinstance(request, Turn):
        return
    if names := sorted(request.parameters.keys() & {*state.session.trusted, *request.trusted}):
        raise Forbidden(f"Only the client application may set {', '.join(names)}, in the `trusted` field.")
    if request.text and isinstance(frame, PlaybookFrame) and len(frame.deferred) >= MAX_HELD_MESSAGES:
        raise Conflict("The conversation waits for the result of a function call. Send that first.")
    if request.event and request.event.name in state.rules.events:
        awaited = any(wait.name == request.event.name and not wait.arrived for wait in state.waits)
        if not awaited and len(state.early) >= MAX_EARLY_EVENTS:
            raise Conflict(f"{MAX_EARLY_EVENTS} events are already kept that nothing waits for.")
    changes = request.parameters | request.trusted
    if changes and (taken := size(state.session.parameters | changes)) > MAX_SESSION_BYTES:
        raise TooLarge(f"Session parameters would take {taken:,} bytes; the limit is {MAX_SESSION_BYTES:,}.")
