"""What the companion gives to people. These records are journal bodies: add fields only with defaults."""

import uuid
from enum import IntFlag, StrEnum
from typing import Any, Literal

from msgspec import field

from playcall.core.records import Record
from playcall.engine.records.effects import CallTool, ModelCall

ACTOR = "companion"
WORK = "companion"
"""The activity that does a job."""
BUSY = "A request is already processing"
CANCELLED = "Reactive query successfully cancelled by client."
NOT_RUNNING = "No query is running."

Decision = Literal["confirm", "revise", "reject"]


class CompanionKind(StrEnum):
    PROFILE = "companion.profile"
    ASKED = "companion.asked"
    STEP = "companion.step"
    ANSWERED = "companion.answered"
    SUGGESTED = "companion.suggested"
    CALL = "companion.call"
    FEEDBACK = "companion.feedback"


class Cause(IntFlag):
    """What has happened since guidance was last given."""

    CUSTOMER = 1
    PERSON = 2
    HANDOVER = 4


class Source(Record, frozen=True, kw_only=True):
    title: str
    uri: str
    text: str
    web: bool = False


class Citation(Record, frozen=True, kw_only=True):
    """`answer.text[start:end] == text`. Offsets count Unicode code points."""

    start: int
    end: int
    text: str
    sources: tuple[int, ...]
    """Positions in the answer's sources, from 0. The marker `[1]` is position 0."""

    def in_bytes(self, answer: str) -> tuple[int, int]:
        """The same offsets in UTF-8, as Google's protocols count them."""
        return len(answer[: self.start].encode()), len(answer[: self.end].encode())


class ToolUse(Record, frozen=True, kw_only=True, tag="call"):
    id: str
    """Also its idempotency key. A call that was proposed has an answer record of this id."""
    tool: str
    action: str
    arguments: dict[str, Any] = {}
    write: bool = False
    state: Literal["proposed", "running", "rejected", "ok", "error", "unknown"]
    """`proposed` waits for a person's decision. With `unknown`, nobody knows whether the write happened."""
    output: Any = None
    warning: str = ""
    """What the person should know before confirming."""
    needs_supervisor: bool = False
    """The action's guard asks for approval, so only a supervisor may confirm it."""
    decided_by: str = ""

    def is_like(self, other: "ToolUse") -> bool:
        return (self.tool, self.action, self.arguments) == (other.tool, other.action, other.arguments)


class Chunk(Record, frozen=True, kw_only=True, tag="chunk"):
    """More of an answer. When `attempt` changes, the answer starts again."""

    attempt: int
    text: str


class AssistantAnswer(Record, frozen=True, kw_only=True, tag="answer"):
    id: str
    """Its answer record."""
    query: str
    state: Literal["running", "answered", "cancelled", "failed"]
    text: str = ""
    """With markers such as `[1]`. It is the chunks of the last attempt, joined."""
    sources: tuple[Source, ...] = ()
    citations: tuple[Citation, ...] = ()
    calls: tuple[ToolUse, ...] = ()
    searches: tuple[str, ...] = ()
    """What was looked for on the web."""
    error: str = ""


class ChosenEntry(Record, frozen=True, kw_only=True):
    """A guidance entry, or a playbook that serves as one."""

    name: str
    description: str = ""
    condition: str = ""
    steps: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    trigger: str = "customer_message"
    suggest_reply: bool = True
    playbook: bool = False


class Suggestion(Record, frozen=True, kw_only=True, tag="suggestion"):
    id: str
    """Its answer record."""
    index: int
    """Counts the conversation's suggestions, from 1."""
    message: str
    """The id of the latest message that it takes into account."""
    entry: ChosenEntry | None = None
    step: int = 0
    """The entry's step that comes next, from 1."""
    actions: tuple[str, ...] = ()
    """What to do, the next thing first."""
    reply: str = ""
    reason: str = ""
    sources: tuple[Source, ...] = ()
    calls: tuple[ToolUse, ...] = ()
    error: str = ""
    """Why the model gave no guidance."""


class Feedback(Record, frozen=True, kw_only=True):
    """None leaves a field as it was."""

    correctness: Literal["not_correct", "partially_correct", "fully_correct"] | None = None
    relevant: bool | None = None
    displayed_at: float | None = None
    clicked_at: float | None = None
    comment: str | None = None
    details: dict[str, Any] | None = None
    """Anything else that the client wants kept."""


Content = Suggestion | AssistantAnswer | ToolUse


class AnswerRecord(Record, frozen=True, kw_only=True):
    id: str
    conversation: str
    cursor: int
    """List on from here with `after`."""
    actor: str
    at: float
    content: Content | None = None
    """None once the conversation has been erased."""
    feedback: Feedback | None = None


class JobStep(Record, frozen=True, kw_only=True):
    """One model call or tool call on the way to an answer or suggestion. Another attempt goes on from these."""

    record: str
    model: ModelCall | None = None
    use: ToolUse | None = None
    confirmed: CallTool | None = field(default=None, name="order")
    """A confirmed call with its guards, as they stood when the person confirmed it."""


class Job(Record, frozen=True, kw_only=True):
    """Work for a conversation's companion workflow. It holds no content, so neither does the history."""

    conversation: str
    kind: Literal["guide", "answer", "call"]
    id: str = ""
    """The answer record. A conversation has at most one job of guidance, which has none yet."""
    cursor: int
    """The journal entry that asked for it."""
    causes: int = 0
    """For guidance, the flags of `Cause`."""

    @property
    def record(self) -> str:
        """The id of its result, the same on every attempt."""
        return self.id or record_id(self.conversation, f"~{self.cursor}")


def record_id(owner: str, name: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_OID, f"{owner}/{name}").hex
