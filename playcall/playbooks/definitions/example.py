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
    output: JsonValue = None
    """What the tool answered: JSON, or an error string such as `404 Not found`."""


class FlowUse(Definition):
    name: str
    inputs: dict[str, JsonValue] = {}
    outputs: dict[str, JsonValue] = {}
    state: State = State.OK


class PlaybookUse(FlowUse):
    """An invocation of a task playbook, or a jump to a routine."""

    input_summary: str = ""
    output_summary: str = ""


class EventUse(Definition):
    name: str
    data: JsonValue = None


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
    agent: str | None = None
    tool: ToolUse | None = None
    playbook: PlaybookUse | None = None
    flow: FlowUse | None = None
    event: EventUse | None = None
    wait: str | None = None
    """Starts waiting for the event of this name."""
    schedule: str | None = None
    """Schedules the follow-up of this name."""
    cancel: str | None = None
    """Cancels the wait or follow-up of this name."""


class Example(Definition):
    name: str = ""
    """Defaults to the example's file name, or to its position in the playbook."""
    description: str = ""
    selection: Literal["dynamic", "always", "never"] = "dynamic"
    """When the example reaches the model: by relevance, always or never."""
    match: str = ""
    """Words or regular expressions that rank the example first, such as `user:red,any:placeOrder`."""
    language: str = ""
    """A tag such as `de` or `pt-BR`. Defaults to the agent's language; `any` fits all."""
    input_summary: str = ""
    inputs: dict[str, JsonValue] = {}
    actions: list[ExampleAction] = []
    output_summary: str = ""
    outputs: dict[str, JsonValue] = {}
    state: State = State.PENDING
    """How the example ends."""
