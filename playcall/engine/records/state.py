"""The state of a conversation: what its workflows share, and one frame for each open workflow.

These structs are mutable so that transitions read plainly, but `step` works on shallow copies, and their
fields hold only values that are replaced and never changed in place.
"""

from typing import Any

from msgspec import field

from playcall.core.journal import UnstoredEvents
from playcall.core.messages import Message
from playcall.core.model_messages import Call, PromptMessage
from playcall.core.records import MutableRecord, Record
from playcall.core.session import Session
from playcall.engine.records.requests import ClientCall, Command, Event, Request, Turn
from playcall.engine.records.rules import Rules
from playcall.playbooks.definitions.base import State
from playcall.playbooks.flows import records
from playcall.playbooks.moves import EntryPoint, Move, UseTool


class CurrentTurn(MutableRecord, kw_only=True):
    """The turn being worked on."""

    id: str
    request: Turn | None = None
    """None when a timer or a command set it off."""
    heard: bool = False
    """Whether a playbook or flow has taken the request in."""
    messages: tuple[Message, ...] = ()
    steps: int = 0
    written: tuple[str, ...] = ()
    """Fingerprints of the writes that succeeded in this turn."""
    event: Event | None = None
    """The event of the wait or follow-up that started it."""


class Wait(Record, frozen=True, kw_only=True):
    """A wait for an outside event, or for the time of a follow-up. It outlives the invocation that set it."""

    name: str
    awaits_event: bool = False
    due: float
    note: str = ""
    invocation: int
    entry: EntryPoint
    """The playbook that is started afresh if that invocation has ended by then."""
    arrived: Event | None = None
    reported: bool = False
    """It fell due while people had the conversation, and is on the ticket."""


class Write(Record, frozen=True, kw_only=True):
    key: str
    """The idempotency key that was sent with it."""
    use: UseTool


class OpenInvocation(Record, frozen=True, kw_only=True):
    id: int
    name: str


class ConversationState(MutableRecord, kw_only=True):
    """Only the active workflow has it. It goes to a child in its input, and comes back in its result."""

    session: Session
    rules: Rules
    nonce: str
    """Makes idempotency keys differ from those of any other conversation with the same id."""
    journal: UnstoredEvents = UnstoredEvents()
    inbox: tuple[Request, ...] = ()
    turn: CurrentTurn | None = None
    command: Command | None = None
    """The command being carried out. A takeover or close is passed up to the root."""
    stack: tuple[OpenInvocation, ...] = ()
    counter: int = 0
    """Numbers invocations, tool calls and unasked turns."""
    waits: tuple[Wait, ...] = field(default=(), name="errands")
    early: tuple[Event, ...] = ()
    """Events that came before anything waited for them."""
    unknown: tuple[Write, ...] = ()
    """Writes that may or may not have happened, and so are never sent again."""
    done: tuple[str, ...] = ()
    """The latest writes that succeeded, in words, for a playbook that did not see them happen."""
    active_at: float = 0
    """When the customer, or a wait, last did something. Idleness counts from here."""
    nudged: bool = False


class Planned(Record, frozen=True, kw_only=True):
    call: Call
    move: Move

    @classmethod
    def of(cls, call: Call, move: Move) -> "Planned":
        return cls(call=call, move=move)


class ChildFrame(MutableRecord, kw_only=True):
    """What every frame below the root has."""

    id: int = 0
    entry: EntryPoint
    event: Event | None = None
    """The event that started it, if a wait or follow-up did."""
    running_wait: bool = field(default=False, name="on_errand")
    """Its child was started by a wait or follow-up, not by this frame."""
    key: str = ""
    """The idempotency key of the tool call that is under way."""
    guarded: UseTool | None = None
    """The write that waits for the customer's confirmation or a person's approval."""
    asked_at: float = 0


class PlaybookFrame(ChildFrame, kw_only=True, tag="playbook"):
    transcript: tuple[PromptMessage, ...] = ()
    earlier: str = ""
    """A summary of the messages that have left the transcript."""
    first_message: str = ""
    agenda: tuple[Planned, ...] = ()
    """The calls of the last model message that have no result yet."""
    deferred: tuple[PromptMessage, ...] = field(default=(), name="held")
    """Messages that wait for the agenda to clear, since results must follow their calls."""
    client_call: ClientCall | None = None
    may_rest: bool = False
    """A child has just returned, so the model may have nothing to add."""
    corrections: int = 0
    last_step: str = ""
    repeats: int = 0
    occasions: tuple[str, ...] = ()
    """The occasions for which its handlers have yet to run."""
    handlers_ran: bool = field(default=False, name="cleared")
    """The playbook's handlers have already run for the next model call or action."""


class FlowFrame(ChildFrame, kw_only=True, tag="flow"):
    position: records.FlowPosition | None = None
    """None until the flow has begun."""
    given: records.FlowInput | None = None
    """The input for its next step."""
    use: UseTool | None = None
    """The call that is under way."""


Child = PlaybookFrame | FlowFrame


class Outcome(Record, frozen=True, kw_only=True):
    """What a child returns, beside the conversation's state."""

    state: State
    summary: str = ""
    outputs: dict[str, Any] = {}
    reason: str = ""
    """Why the engine ended it, when the model did not."""
    jump: EntryPoint | None = None
    notified: bool = False
    """The model has told the customer of the handover in its own words."""
    suspended: tuple[Child, ...] = ()
    """Snapshots of the unfinished frames, outermost first, from which hand-back restarts them."""
    approval: UseTool | None = None
    """The write that waits for a person's approval, if that is why it ended."""
    queue: str = ""
    """The queue that the approval's guard names."""
    back_to: str = ""
    """The caller that a flow goes straight back to."""
    final: bool = False
    """A flow has ended the session, so every caller ends too."""
    catchable: bool = False
    """A calling flow may handle this failure."""
    lost: bool = False
    """There are no snapshots: a workflow was terminated while active, or they were too large to travel."""


class Start(Record, frozen=True, kw_only=True, tag="start"):
    conversation: str
    release: str
    agent: str
    rules: Rules
    nonce: str
    follows: str = ""
    """The earlier conversation that this one carries on from."""
    version: int = 1
