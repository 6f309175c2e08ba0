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
    """The playbook, flow or tool. A webhook is `webhooks/NAME`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class ToolCall(Named):
    """A call of a tool or webhook. A bare name is short for `{name: ...}`."""

    action: str = ""
    """Left out, any action of the tool."""
    input: dict[str, JsonValue] = {}
    """Arguments that the call must have. It may have others."""


class MockedTool(ToolCall):
    """Answers the calls that fit it."""

    output: JsonValue = None
    """What the call returns."""
    error: str = ""
    """The call fails with this message."""
    unknown: bool = False
    """The write's answer is lost, so its outcome is unknown."""


class Run(Named):
    """A playbook or flow is run. A bare name is short for `{name: ...}`."""

    inputs: dict[str, JsonValue] = {}
    """Inputs that it must be given. It may get others."""


class MockedRun(Named):
    """A playbook or flow that ends at once, in this way."""

    state: State = State.OK
    """The state that it returns."""
    summary: str = ""
    """The summary that it returns."""
    outputs: dict[str, JsonValue] = {}
    """The parameters that it returns."""


class Ending(Definition):
    """A playbook or flow ends. A bare state is short for `{state: ...}`."""

    state: State
    """The state in which it ends."""
    name: str = ""
    """Left out, any playbook or flow."""
    outputs: dict[str, JsonValue] = {}
    """Outputs that it must return. It may return others."""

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
    """What the turn's messages say, ignoring case and spacing. Bare text is short for `{contains: ...}`."""

    contains: Texts = []
    """Each of these is in the reply."""
    lacks: Texts = []
    """None of these is in the reply."""
    matches: str = ""
    """A regular expression (RE2) that is found in the reply."""
    equals: Texts | None = None
    """The whole reply, or its messages in order. `[]` is silence."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_text(cls, value: object) -> object:
        return {"contains": value} if isinstance(value, str | list) else value


class Expectation(Definition):
    """What must be true of a turn."""

    actions: list[ExpectedAction] = []
    """These happen, in this order. Others may too, except a tool's writes. Webhooks need no listing."""
    exactly: bool = False
    """No other action happens."""
    never: list[ExpectedAction] = []
    """None of these happens."""
    reply: ExpectedReply | None = None
    state: State | None = None
    """The conversation's state after the turn."""
    playbook: str = ""
    """The playbook that has the conversation after the turn."""
    flow: str = ""
    """The flow that has the conversation after the turn."""
    page: str = ""
    """That flow's page, or START_PAGE."""
    intent: str = ""
    """An intent that a flow matched in the turn."""
    parameters: dict[str, JsonValue] = {}
    """Session parameters after the turn. Null means that one is not set."""


class ScenarioTurn(Definition):
    """At most one of `user`, `event` and `after`. With none, the agent speaks first, or gets no input."""

    user: str = ""
    """The customer writes this."""
    event: EventUse | None = None
    """An event arrives."""
    after: Duration | None = None
    """This much time passes. Deadlines, follow-ups, nudges and idle expiry fire."""
    language: str = ""
    """Sets the conversation's language. Not with `after`."""
    parameters: dict[str, JsonValue] = {}
    """Sets session parameters. Not with `after`."""
    trusted: dict[str, JsonValue] = {}
    """Sets trusted parameters. Not with `after`."""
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
    """A note for authors."""
    start: str = ""
    """The playbook or flow to begin in, instead of the agent's."""
    summary: str = ""
    """What the caller of `start` would have told it."""
    inputs: dict[str, JsonValue] = {}
    """The parameters that the caller of `start` would have passed."""
    now: datetime | None = None
    """When the conversation begins, in the agent's time zone unless it names one. Left out, the present."""
    tools: list[MockedTool] = []
    """Mocks. A call gets the first unused one that fits, or else the last that fits; with none, the test fails."""
    playbooks: list[MockedRun] = []
    """Playbooks and flows to mock. All others really run."""
    actions: list[ExpectedAction] = []
    """These happen, in this order, in any of the turns. A write that is listed here needs no turn to list it."""
    turns: list[ScenarioTurn] = Field(min_length=1)
    """The conversation."""
