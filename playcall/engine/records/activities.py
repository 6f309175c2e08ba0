"""The activities that workflows call by name, and the arguments that are not effects themselves."""

from msgspec import field

from playcall.core.journal import UnstoredEvents
from playcall.core.records import Record
from playcall.engine.records.effects import (
    CallModel,
    CallTool,
    Failed,
    ModelResult,
    Preempted,
    Summarised,
    ToolResult,
)
from playcall.engine.records.state import ConversationState

CALL_MODEL = "think"
ADVANCE = "advance"
REACT = "react"
READ = "read"
WRITE = "write"
FLUSH = "flush"
CONFIRM = "confirm"
RECOVER = "recover"

MAX_ATTEMPTS = 4
"""At a model or tool call. The last attempt gives its failure as a result."""
MAX_PATIENCE = 90
"""Seconds after the first attempt beyond which none starts, since a customer is waiting."""
TIMER_DELAY = 1
"""Seconds of backoff from which a local activity waits on a timer, and its workflow task can end."""
SLOW_READ = 30
"""Seconds of timeout beyond which a read is a regular activity, so that the workflow can hear meanwhile."""


def is_quick(call: CallTool) -> bool:
    """Whether it may run in a local activity."""
    return not call.use.write and call.use.timeout <= SLOW_READ


class StepBatch(Record, frozen=True, kw_only=True):
    """A model call, with what the state machine needs to say which steps follow it."""

    think: CallModel
    state: ConversationState | None = None
    """Without its inbox and facts. With none, the model call is the only step."""
    at: float = 0


class BatchStep(Record, frozen=True, kw_only=True):
    at: float
    result: ModelResult | Summarised | Failed | Preempted | ToolResult


class FlushRequest(Record, frozen=True, kw_only=True):
    conversation: str
    journal: UnstoredEvents


class WriteRequest(Record, frozen=True, kw_only=True):
    """The facts lead up to the decision to write, and are stored before it is carried out."""

    call: CallTool
    journal: UnstoredEvents


class LostChild(Record, frozen=True, kw_only=True):
    """A child ended without giving the baton back."""

    flush: FlushRequest = field(name="facts")
    workflow: str
    at: float
