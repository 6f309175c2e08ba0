"""The JSON of the conversation routes."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from playcall.engine.records.requests import ClientResult, Event, Owner
from playcall.gateway.chat import TurnOptions
from playcall.playbooks.definitions.base import State

Id = Annotated[str, Field(coerce_numbers_to_str=True)]


class In(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Out(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class EventIn(In):
    name: str
    data: Any = None


class ToolResultIn(In):
    id: str = ""
    """The call's id. Left out, the result answers the call that is open."""
    output: Any = None
    error: str = ""


class TurnIn(In):
    """Has exactly one of `text`, `event` and `tool_result`."""

    id: Id | None = None
    """Sending an id again gives the same reply. Without one, a retry counts as a new turn."""
    text: str = ""
    event: EventIn | None = None
    tool_result: ToolResultIn | None = None
    language: str = ""
    parameters: dict[str, Any] = {}
    """Merged into the session parameters. Null deletes one."""
    trusted: dict[str, Any] = {}
    """Parameters that the client application vouches for, such as who the customer is."""
    secrets: dict[str, str] = {}
    """The customer's credentials, for tools. They reach no history, journal or prompt."""
    agent: str | None = None
    """Which agent a new conversation is with. Left out, the one last deployed."""
    playbook: str = ""
    """Carry on in this playbook if it holds the floor; otherwise drop those that are open and start it."""

    def options(self) -> TurnOptions:
        return TurnOptions(
            id=self.id,
            event=Event(**dict(self.event)) if self.event else None,
            tool_result=ClientResult(**dict(self.tool_result)) if self.tool_result else None,
            language=self.language,
            parameters=self.parameters,
            trusted=self.trusted,
            secrets=self.secrets,
            agent=self.agent,
            playbook=self.playbook,
        )


class MessageOut(Out):
    text: str
    payload: Any = Field(None, exclude_if=lambda value: value is None)
    """Rich content for the client to show."""
    by: Literal["customer", "bot", "person", "system"]


class ToolCallOut(Out):
    id: str
    """Also the call's idempotency key."""
    tool: str
    action: str
    input: dict[str, Any]
    deadline: float


class Standing(Out):
    state: State
    owner: Owner
    """Who has the conversation now. Nobody has a closed one."""
    playbooks: list[str]
    """The open playbooks and flows, outermost first."""
    parameters: dict[str, Any]
    tool_call: ToolCallOut | None
    """A function tool for the client to run. Send its result as the next turn."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def end_interaction(self) -> bool:
        """The automated conversation is over."""
        return self.owner != "bot"


class ReplyOut(Standing):
    id: str
    messages: list[MessageOut]


class ConversationOut(Standing):
    id: str
    agent: str
    release: str
    started_at: float
    updated_at: float
    erased_at: float | None
    legal_hold: bool


class LineOut(MessageOut):
    cursor: int
    """Read on from here with `after`."""
    at: float
    turn: str
    unasked: bool
    """It was not the reply to a turn of the customer's."""


class TranscriptOut(Out):
    messages: list[LineOut]
