"""What the state machine asks about flows and handlers, and the answers, as histories store them."""

from typing import Any

from msgspec import field

from playcall.core.messages import Message
from playcall.core.records import Record
from playcall.core.session import Session
from playcall.engine.records.requests import Event
from playcall.engine.records.state import Planned, PlaybookFrame
from playcall.playbooks.flows.records import EndFlow, FlowInput, FlowPosition, NluResult
from playcall.playbooks.moves import Reject, RunChild, UseTool


class RuleContext(Record, frozen=True, kw_only=True):
    """All that a flow or a handler can know of the conversation."""

    session: Session
    turn: str
    text: str = ""
    event: Event | None = None
    now: float
    seed: str


class RunFlow(Record, frozen=True, kw_only=True):
    """Run a flow as far as it can go."""

    context: RuleContext = field(name="moment")
    position: FlowPosition
    given: FlowInput
    callers: tuple[str, ...] = ()
    """The open playbooks and flows, outermost first."""


class FlowResult(Record, frozen=True, kw_only=True, tag="advanced"):
    position: FlowPosition
    heard: tuple[NluResult, ...] = ()
    """The only part that does not follow from `RunFlow` and the release."""
    changes: dict[str, Any] = {}
    said: tuple[Message, ...] = ()
    move: UseTool | RunChild | Reject | EndFlow | None = None
    """None when it is the customer's turn."""
    passes_on: NluResult | None = None
    """For the flow that `move` runs."""


class RunHandlers(Record, frozen=True, kw_only=True):
    """Run a playbook's handlers for an occasion: a trigger, or `event:NAME`."""

    context: RuleContext = field(name="moment")
    frame: PlaybookFrame
    occasion: str


class HandlersResult(Record, frozen=True, kw_only=True, tag="reacted"):
    occasion: str
    fired: tuple[int, ...] = ()
    """The positions of the handlers that ran."""
    changes: dict[str, Any] = {}
    said: tuple[Message, ...] = ()
    forced: Planned | None = None
