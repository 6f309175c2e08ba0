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
    Upgrade,
)
from playcall.engine.records.state import ConversationState

# These names are in workflow histories, so they cannot change.
CALL_MODEL = "think"
ADVANCE = "advance"
REACT = "react"
READ = "read"
WRITE = "write"
FLUSH = "flush"
CONFIRM = "confirm"
RECOVER = "recover"
REPORT_FAILURE = "report_failure"

MAX_ATTEMPTS = 4
"""At a model or tool call. The last attempt gives its failure as a result."""
MAX_PATIENCE = 90
"""Seconds after the first attempt beyond which none starts, since a customer is waiting."""
TIMER_DELAY = 1
"""Seconds of backoff from which a local activity waits on a timer, and its workflow task can end."""
SLOW_READ = 30
"""Seconds of timeout beyond which a read is a regular activity, so that the workflow can accept Updates meanwhile."""


def is_quick(call: CallTool) -> bool:
    """Whether it may run in a local activity."""
    return not call.use.write and call.use.timeout <= SLOW_READ


class StepBatch(Record, frozen=True, kw_only=True):
    """A model call, with what the state machine needs to say which steps follow it."""

    effect: CallModel
    state: ConversationState | None = None
    """Without its inbox and journal. With none, the model call is the only step."""
    at: float = 0


class StepResult(Record, frozen=True, kw_only=True):
    at: float
    result: ModelResult | Summarised | Failed | Preempted | ToolResult | Upgrade
    answers: str = ""
    """`describe` of the effect that the activity carried out. Playcall 0.1.0 did not record it."""


def describe(effect: CallModel | CallTool) -> str:
    """Enough to tell the effects of one conversation apart."""
    if isinstance(effect, CallTool):
        return f"{effect.use.action} {effect.key}"
    return f"model {effect.frame.id}/{len(effect.frame.transcript)}"


class StepFailure(Record, frozen=True, kw_only=True):
    conversation: str
    failing_for: float
    """Seconds."""


class FlushRequest(Record, frozen=True, kw_only=True):
    conversation: str
    journal: UnstoredEvents


class WriteRequest(Record, frozen=True, kw_only=True):
    """The events that lead up to the decision to write are stored before it is carried out."""

    call: CallTool
    journal: UnstoredEvents


class LostChild(Record, frozen=True, kw_only=True):
    """A child ended without giving the conversation's state back."""

    flush: FlushRequest = field(name="facts")
    workflow: str
    at: float
