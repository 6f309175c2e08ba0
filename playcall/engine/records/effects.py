"""What the state machine asks its driver to do, and the inputs that come back."""

from typing import Any, Literal

from msgspec import field

from playcall.core.model_messages import Answer, Usage
from playcall.core.records import Record
from playcall.core.session import Session
from playcall.engine.records.flow_effects import FlowResult, HandlersResult, RunFlow, RunHandlers
from playcall.engine.records.requests import Command, Reply, Request
from playcall.engine.records.state import Child, Outcome, PlaybookFrame, Wait
from playcall.playbooks.moves import Move, UseTool
from playcall.playbooks.selection import Selection


class Deliver(Record, frozen=True, kw_only=True):
    """Send a reply to whoever waits for it."""

    reply: Reply


class Flush(Record, frozen=True, kw_only=True):
    """Store the journal now, because no gateway will, or because others wait to see it."""


class CallModel(Record, frozen=True, kw_only=True):
    """Ask the model for the playbook's next step."""

    session: Session
    turn: str
    frame: PlaybookFrame
    waits: tuple[Wait, ...] = field(default=(), name="errands")


class CallTool(Record, frozen=True, kw_only=True):
    session: Session
    turn: str
    key: str
    use: UseTool


class Invoke(Record, frozen=True, kw_only=True):
    """Run a child, and give it the conversation's state."""

    frame: Child
    begin: "Begin"


class Return(Record, frozen=True, kw_only=True):
    """End this workflow, and give the conversation's state back."""

    outcome: Outcome


class Idle(Record, frozen=True, kw_only=True):
    """Wake the machine when its inbox has a request, or at `until`."""

    until: float | None = None


Notice = Deliver | Flush
"""Effects with no result."""
Blocking = CallModel | RunFlow | RunHandlers | CallTool | Invoke | Return | Idle
"""Effects whose result is the next input. Every step but `Arrived` ends with exactly one."""
Effect = Notice | Blocking


class Begin(Record, frozen=True, kw_only=True):
    """A frame's first input."""

    resumed: bool = False
    below: tuple[Child, ...] = ()
    """The snapshots of its own unfinished children, outermost first."""
    meanwhile: str = ""
    """What happened while people had the conversation."""
    approved: bool = False
    """A person approved the write that the deepest frame was about to make."""


class Arrived(Record, frozen=True, kw_only=True):
    """A request was accepted. It may come at any time, and causes no effect."""

    request: Request


class Wake(Record, frozen=True, kw_only=True):
    """Answers `Idle`. The machine takes one request, or else fires one timer."""


class Upgrade(Record, frozen=True, kw_only=True, tag="upgrade"):
    """Raises the conversation's engine version. It answers `Idle` or `CallModel`, which is then asked for again."""

    version: int


class PromptRecord(Record, frozen=True, kw_only=True):
    """Enough to render a prompt again and to know that it is the same."""

    renderer: int
    blocks: tuple[str, ...]
    """Hashes of the functions, the instructions, the examples and the conversation."""
    examples: Selection | None = None


class ModelCall(Record, frozen=True, kw_only=True):
    model: str
    prompt: PromptRecord
    answer: Answer
    milliseconds: int = 0
    attempts: int = 1


class ModelResult(Record, frozen=True, kw_only=True, tag="thought"):
    call: ModelCall
    moves: tuple[Move, ...] = ()
    """One for each of the answer's calls."""
    text: str | None = None
    """What the customer is to see, where that is not the answer's text."""


class Summarised(Record, frozen=True, kw_only=True, tag="condensed"):
    """The transcript outgrew the token budget, so its first `count` messages were summarised."""

    count: int
    summary: str
    model: str
    usage: Usage = Usage()


class Failed(Record, frozen=True, kw_only=True, tag="broke"):
    """The effect failed for good."""

    reason: str
    on_purpose: bool = False
    """An operator has switched the bot off, so the conversation escalates instead of failing."""


class Preempted(Record, frozen=True, kw_only=True, tag="seized"):
    """The effect was abandoned, because this command waits to take the conversation."""

    command: Command
    late: ModelCall | None = None
    """An answer that came too late to be used."""


class ToolResult(Record, frozen=True, kw_only=True, tag="tool"):
    status: Literal["ok", "error", "unknown"] = "ok"
    output: Any = None
    whole: str = ""
    """The hash of the stored output, where the model sees only its beginning."""
    milliseconds: int = 0
    retried: tuple[str, ...] = ()
    """What went wrong in each attempt before the last."""


class Returned(Record, frozen=True, kw_only=True):
    """A child has ended. The driver has already put the state that it returned in place."""

    outcome: Outcome


Input = (
    Begin
    | Arrived
    | Wake
    | Upgrade
    | ModelResult
    | FlowResult
    | HandlersResult
    | Summarised
    | Failed
    | Preempted
    | ToolResult
    | Returned
)
