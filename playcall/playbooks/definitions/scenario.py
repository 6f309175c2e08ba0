"""Scenarios: conversations with what must happen in them, which `playcall test` runs. No release holds them."""

from datetime import datetime
from typing import Self

from pydantic import Field, JsonValue, model_validator

from playcall.playbooks.definitions.base import Definition, Duration, State
from playcall.playbooks.definitions.example import EventUse, OneAction

Texts = str | list[str]

FOLDER = "tests"
"""Where an agent folder keeps its scenarios."""


class Named(Definition):
    """A bare name is short for `{name: ...}`."""

    name: str

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class ToolCall(Named):
    """The name is a tool's, or `webhooks/NAME`."""

    action: str = ""
    """Left out, any action of the tool."""
    input: dict[str, JsonValue] = {}
    """Arguments that the call must have. It may have others."""


class MockedTool(ToolCall):
    """Answers the calls that fit it."""

    output: JsonValue = None
    error: str = ""
    """The call fails with this message."""
    unknown: bool = False
    """Nobody knows whether the write happened."""


class Run(Named):
    """A playbook or flow is run."""

    inputs: dict[str, JsonValue] = {}


class MockedRun(Named):
    """A playbook or flow that ends at once, in this way."""

    state: State = State.OK
    summary: str = ""
    outputs: dict[str, JsonValue] = {}


class Ending(Definition):
    """A playbook or flow ends. A bare state is short for `{state: ...}`."""

    state: State
    name: str = ""
    """Left out, any playbook or flow."""
    outputs: dict[str, JsonValue] = {}

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_state(cls, value: object) -> object:
        return {"state": value} if isinstance(value, str) else value


class ExpectedAction(OneAction):
    """Exactly one key is set."""

    tool: ToolCall | None = None
    playbook: Run | None = None
    flow: Run | None = None
    finish: Ending | None = None
    wait: str | None = None
    """Starts waiting for the event of this name."""
    schedule: str | None = None
    """Schedules the follow-up of this name."""
    cancel: str | None = None
    """Cancels the wait or follow-up of this name."""


class ExpectedReply(Definition):
    """About all that the turn says, whatever its case and spacing. Bare text is short for `{contains: ...}`."""

    contains: Texts = []
    lacks: Texts = []
    matches: str = ""
    """A regular expression (RE2) that is found in it."""
    equals: Texts | None = None
    """The whole reply, or its messages in order. `[]` is silence."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_text(cls, value: object) -> object:
        return {"contains": value} if isinstance(value, str | list) else value


class Expectation(Definition):
    actions: list[ExpectedAction] = []
    """These happen, in this order. So may others, but for a tool's writes, which all have to be listed."""
    exactly: bool = False
    """No other action happens."""
    never: list[ExpectedAction] = []
    reply: ExpectedReply | None = None
    state: State | None = None
    """Of the conversation, after the turn."""
    playbook: str = ""
    """The playbook that has the conversation after the turn."""
    flow: str = ""
    """The flow that has the conversation after the turn."""
    page: str = ""
    """That flow's page, or START_PAGE."""
    intent: str = ""
    """An intent that a flow heard in the turn."""
    parameters: dict[str, JsonValue] = {}
    """Session parameters after the turn. Null means that one is not set."""


class ScenarioTurn(Definition):
    """At most one of `user`, `event` and `after`. With none, the agent speaks first, or hears silence."""

    user: str = ""
    event: EventUse | None = None
    after: Duration | None = None
    """This much time passes, and timers fire."""
    language: str = ""
    parameters: dict[str, JsonValue] = {}
    trusted: dict[str, JsonValue] = {}
    expect: Expectation = Expectation()

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if sum(map(bool, (self.user, self.event, self.after))) > 1:
            raise ValueError("a turn has only one of: user, event, after")
        if self.after and (self.language or self.parameters or self.trusted):
            raise ValueError("`after` sends nothing, so give the language and parameters with another turn")
        return self


class Scenario(Definition):
    description: str = ""
    start: str = ""
    """The playbook or flow to begin in, instead of the agent's."""
    summary: str = ""
    """What its caller would have told it."""
    inputs: dict[str, JsonValue] = {}
    now: datetime | None = None
    """When the conversation begins, in the agent's time zone unless it names one. Left out, the present."""
    tools: list[MockedTool] = []
    """A call gets the first unused mock that fits it, or else the last that does. With none, the test fails."""
    playbooks: list[MockedRun] = []
    """Playbooks and flows to leave out. All others really run."""
    actions: list[ExpectedAction] = []
    """These happen, in this order, in any of the turns. A write that is listed here needs no turn to list it."""
    turns: list[ScenarioTurn] = Field(min_length=1)
