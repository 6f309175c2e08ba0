"""The JSON of the companion's routes and of its WebSocket."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from playcall.api.shapes import Id, In, Out
from playcall.engine.companion.records import AssistantAnswer, Chunk, Content, Decision, Suggestion, ToolUse
from playcall.playbooks.definitions.companion import DEFAULT


class ProfileIn(In):
    profile: str = DEFAULT


class StartIn(ProfileIn):
    agent: str | None = None
    """Left out, the one last deployed."""
    language: str = ""
    parameters: dict[str, Any] = {}
    trusted: dict[str, Any] = {}


class TextIn(In):
    text: str
    id: Id | None = None
    """Sending an id again does nothing twice."""


class DecisionIn(In):
    decision: Decision
    arguments: dict[str, Any] | None = None
    """In place of the proposed ones."""


class FeedbackIn(In):
    """Fields that are left out stay as they were."""

    correctness: Literal["not_correct", "partially_correct", "fully_correct"] | None = None
    relevant: bool | None = None
    displayed_at: float | None = Field(None, allow_inf_nan=False)
    clicked_at: float | None = Field(None, allow_inf_nan=False)
    comment: str | None = None
    details: dict[str, Any] | None = None


class TrialIn(In):
    action: str = ""
    """May be left out where the tool has only one."""
    arguments: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    """Stand in for a session's, and count as trusted."""
    confirm: bool = False
    """Needed for a write, which really happens."""
    agent: str | None = None


class QueryFrame(TextIn):
    type: Literal["query"]


class CancelFrame(In):
    type: Literal["cancel"]


class DecisionFrame(DecisionIn):
    type: Literal["decision"]
    record: str


Frame = QueryFrame | CancelFrame | DecisionFrame
FRAME: TypeAdapter[Frame] = TypeAdapter(Annotated[Frame, Field(discriminator="type")])


class ProfileOut(Out):
    name: str
    description: str
    companion: str
    queues: list[str]


class SentOut(Out):
    message: str
    """Its id, by which to ask for its guidance."""


class TrialOut(Out):
    status: Literal["ok", "error", "unknown"]
    output: Any
    milliseconds: int


class SourceOut(Out):
    title: str
    uri: str
    text: str
    web: bool


class CitationOut(Out):
    """`start` and `end` count Unicode code points of the answer's text; `end` is exclusive."""

    start: int
    end: int
    text: str
    sources: list[int]
    """Positions in the answer's sources, from 0. The marker `[1]` is position 0."""


class CallOut(Out):
    type: Literal["call"] = "call"
    id: str
    """Of a proposed call, the answer record to decide on."""
    tool: str
    action: str
    arguments: dict[str, Any]
    write: bool
    state: Literal["proposed", "running", "rejected", "ok", "error", "unknown"]
    output: Any
    warning: str
    needs_supervisor: bool
    decided_by: str


class ChunkOut(Out):
    type: Literal["chunk"] = "chunk"
    attempt: int
    """When it changes, the answer starts again."""
    text: str


class AnswerOut(Out):
    type: Literal["answer"] = "answer"
    id: str
    query: str
    state: Literal["running", "answered", "cancelled", "failed"]
    text: str
    sources: list[SourceOut]
    citations: list[CitationOut]
    calls: list[CallOut]
    searches: list[str]
    error: str


class EntryOut(Out):
    name: str
    description: str
    condition: str
    steps: list[str]
    playbook: bool


class SuggestionOut(Out):
    type: Literal["suggestion"] = "suggestion"
    id: str
    index: int
    message: str
    """The id of the latest message that it takes into account."""
    entry: EntryOut | None
    step: int
    actions: list[str]
    reply: str
    reason: str
    sources: list[SourceOut]
    calls: list[CallOut]
    error: str


class GuidanceOut(Out):
    suggestion: SuggestionOut | None


class FeedbackOut(FeedbackIn, Out):
    pass


class RecordOut(Out):
    id: str
    conversation: str
    cursor: int
    """List on from here with `after`."""
    actor: str
    at: float
    content: SuggestionOut | AnswerOut | CallOut | None
    """Null once the conversation has been erased."""
    feedback: FeedbackOut | None


class RecordsOut(Out):
    records: list[RecordOut]


Item = ChunkOut | CallOut | AnswerOut | SuggestionOut
_SHAPES: dict[type, type[Item]] = {
    Chunk: ChunkOut,
    ToolUse: CallOut,
    AssistantAnswer: AnswerOut,
    Suggestion: SuggestionOut,
}


def shaped(item: Content | Chunk) -> Item:
    return _SHAPES[type(item)].model_validate(item)
