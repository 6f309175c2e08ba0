"""Examples: sample conversations that reach the model as few-shot prompts."""

from typing import Literal, Self

from pydantic import JsonValue, model_validator

from playcall.playbooks.definitions.base import Definition, State


class ToolUse(Definition):
    name: str
    """The tool."""
    action: str = ""
    """The operation or function. May be left out when the tool has only one."""
    input: dict[str, JsonValue] = {}
    """The arguments."""
    output: JsonValue = None
    """What the tool answered: JSON, which may leave fields out, or an error text such as `404 Not found`."""


class FlowUse(Definition):
    name: str
    """The playbook or flow."""
    inputs: dict[str, JsonValue] = {}
    """The parameters passed to it."""
    outputs: dict[str, JsonValue] = {}
    """The parameters that it returned."""
    state: State = State.OK
    """How it ended."""


class PlaybookUse(FlowUse):
    """An invocation of a task playbook, or a jump to a routine."""

    input_summary: str = ""
    """What it was told of the conversation so far."""
    output_summary: str = ""
    """What it reported back."""


class EventUse(Definition):
    name: str
    """The event's name."""
    data: JsonValue = None
    """What came with the event."""


class OneAction(Definition):
    """Each field is a kind of action, and exactly one is set."""

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(f"an action has exactly one of: {', '.join(type(self).model_fields)}")
        return self


class ExampleAction(OneAction):
    """One thing that happens in an example. Exactly one key is set."""

    user: str | None = None
    """The customer writes this."""
    agent: str | None = None
    """The agent says this."""
    tool: ToolUse | None = None
    """The agent calls a tool."""
    playbook: PlaybookUse | None = None
    flow: FlowUse | None = None
    """The agent runs a flow."""
    event: EventUse | None = None
    """An event arrives."""
    wait: str | None = None
    """Starts waiting for the event of this name."""
    schedule: str | None = None
    """Schedules the follow-up of this name."""
    cancel: str | None = None
    """Cancels the wait or follow-up of this name."""


class Example(Definition):
    name: str = ""
    """Shown in the journal. By default, the file's name or `example 3`. A repeated name gets a number."""
    description: str = ""
    """What the example is about. It counts towards relevance."""
    selection: Literal["dynamic", "always", "never"] = "dynamic"
    """When the example reaches the model: by relevance, always or never."""
    match: str = ""
    """Words or regular expressions that rank the example first, such as `user:red,any:placeOrder`."""
    language: str = ""
    """A tag such as `de` or `pt-BR`. Defaults to the agent's language; `any` fits all."""
    input_summary: str = ""
    """What the playbook's caller told it."""
    inputs: dict[str, JsonValue] = {}
    """The parameters that the caller passed."""
    actions: list[ExampleAction] = []
    """What happens, in order."""
    output_summary: str = ""
    """What the playbook reports when it finishes."""
    outputs: dict[str, JsonValue] = {}
    """The parameters that it returns."""
    state: State = State.PENDING
    """How the example ends."""
