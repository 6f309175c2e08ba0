"""What workflows and gateways say to each other."""

from msgspec import field

from playcall.core.journal import UnstoredEvents
from playcall.core.records import Record
from playcall.engine.machine.step import Frame
from playcall.engine.records.effects import Begin, Invoke
from playcall.engine.records.requests import Request
from playcall.engine.records.state import ConversationState, Outcome

TASK_QUEUE = "playcall"
CONVERSATION = "conversation"
UPDATE = "ask"

REDIRECT = "Redirect"
"""An Update was refused because another workflow, named in the details, is the active one."""
STALE = "Stale"
"""An Update was refused because the gateway missed replies in the store, or saw events that cannot be there."""


def root_id(conversation: str) -> str:
    return f"playcall/{conversation}"


class WorkflowInput(Record, frozen=True, kw_only=True, tag="handover"):
    """The input of a child, and of any workflow that continues as new."""

    frame: Frame
    state: ConversationState = field(name="baton")
    begin: Begin | None = None
    invoke: Invoke | None = None
    """The child that the last run was about to start."""


class WorkflowResult(Record, frozen=True, kw_only=True):
    outcome: Outcome
    state: ConversationState = field(name="baton")


class UpdateRequest(Record, frozen=True, kw_only=True):
    request: Request
    stored: int = 0
    """How many events the store had when the gateway found no reply to this request there."""
    stored_soon: int = field(default=0, name="held")
    """How many the store will have once the gateway has stored those that it has. The result omits them."""
    last_event: str = ""
    """The mark of the event whose number is `stored`."""
    version: int = 1
    """The engine version that every running process has."""


class UpdateResult(Record, frozen=True, kw_only=True):
    """Either the events to store, among them the reply, or the workflow to ask instead."""

    journal: UnstoredEvents = UnstoredEvents()
    redirect: str = ""
