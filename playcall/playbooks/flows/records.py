"""The flow interpreter's state, its inputs, and the requests that it makes of the engine.

These records travel in workflow histories and the journal: add fields with defaults, and never rename one.
"""

from typing import Any, Literal

from playcall.core.messages import Message
from playcall.core.records import Record
from playcall.playbooks.definitions.base import State

NO_INPUT = "sys.no-input"

Address = tuple[str | int, ...]
"""The path of a definition inside the release, such as `("flows", "claim", "routes", 0)`."""


class Mention(Record, frozen=True, kw_only=True):
    """An entity in the customer's text."""

    original: str
    resolved: Any


class NluResult(Record, frozen=True, kw_only=True, tag="heard"):
    """What the NLU found in a text: an intent with its parameters, values for the form, or neither."""

    intent: str = ""
    confidence: float = 0
    mentions: dict[str, Mention] = {}


class FlowTask(Record, frozen=True, kw_only=True):
    do: Literal["understand", "conditions", "route", "event", "tool", "webhook", "say", "go", "ask", "listen"]
    at: Address = ()
    name: str = ""


class FlowPosition(Record, frozen=True, kw_only=True):
    flow: str
    release: str = ""
    """The release that the agenda's addresses point into."""
    page: str = ""
    """Empty on the start page."""
    previous: str = ""
    local: dict[str, Any] = {}
    """What `$flow.NAME` reads."""
    agenda: tuple[FlowTask, ...] = ()
    """The tasks still to do. If the flow is waiting for anything but the customer, it is for the first."""
    no_matches: int = 0
    no_inputs: int = 0
    turn: str = ""
    """The turn that the fields below belong to."""
    heard: NluResult = NluResult()
    updated: tuple[str, ...] = ()
    steps: int = 0


class FlowStarted(Record, frozen=True, kw_only=True, tag="begin"):
    inputs: dict[str, Any] = {}
    heard: NluResult | None = None
    """The calling flow's NLU result for this turn. Its intent is tried on this flow's routes too."""


class TurnReceived(Record, frozen=True, kw_only=True, tag="prompted"):
    """A new turn has come. Its text or event is in the context."""


class HandedBack(Record, frozen=True, kw_only=True, tag="handed_back"):
    """The desk has handed the conversation back to the bot."""


class ToolReturned(Record, frozen=True, kw_only=True, tag="called"):
    output: Any = None
    error: str | None = None


class CalleeReturned(Record, frozen=True, kw_only=True, tag="returned"):
    state: State
    outputs: dict[str, Any] = {}
    reason: str = ""
    back_to: str = ""


FlowInput = FlowStarted | TurnReceived | HandedBack | ToolReturned | CalleeReturned


class AwaitTurn(Record, frozen=True, kw_only=True, tag="listen"):
    """The turn is over. Answer with `TurnReceived`."""


class Slot(Record, frozen=True, kw_only=True):
    name: str
    entity: str
    is_list: bool = False


class NluRequest(Record, frozen=True, kw_only=True, tag="understand"):
    """Asks the NLU about a text. Answer with `NluResult`."""

    text: str
    intents: tuple[str, ...] = ()
    threshold: float | None = None
    asked: Slot | None = None
    others: tuple[Slot, ...] = ()
    """Empty fields that the customer may fill ahead of being asked."""


class FlowToolCall(Record, frozen=True, kw_only=True, tag="use"):
    """Calls a tool or webhook. Answer with `ToolReturned`."""

    tool: str
    action: str
    arguments: dict[str, Any] = {}


class RunCallee(Record, frozen=True, kw_only=True, tag="invoke"):
    """Runs a playbook or flow. Answer with `CalleeReturned`."""

    kind: Literal["PLAYBOOK", "FLOW"]
    name: str
    inputs: dict[str, Any] = {}
    heard: NluResult | None = None


class EndFlow(Record, frozen=True, kw_only=True, tag="end"):
    state: State
    outputs: dict[str, Any] = {}
    reason: str = ""
    session: bool = False
    """The bot's part of the conversation ends too, whatever the callers would do."""
    notified: bool = False
    """The flow has already told the customer about the handoff."""
    back_to: str = ""
    """A caller to return to at once. If that is a flow, it starts again from its start page."""


FlowRequest = AwaitTurn | NluRequest | FlowToolCall | RunCallee | EndFlow


class FlowProgress(Record, frozen=True, kw_only=True):
    position: FlowPosition
    need: FlowRequest
    changes: dict[str, Any] = {}
    """The session parameters that changed, which are never trusted ones. None unsets one."""
    said: tuple[Message, ...] = ()
