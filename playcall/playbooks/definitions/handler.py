"""What flows and playbooks say and set by rule, and a playbook's handlers."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from playcall.playbooks.definitions.base import Definition


def _as_text(value: object) -> object:
    """YAML reads `when: true` as a boolean and `say: 42` as a number."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Texts = Annotated[list[Text], BeforeValidator(as_list, json_schema_input_type=Text | list[Text])]


def at_most_one(model: Definition, *keys: str) -> list[str]:
    """Which of `keys` are set. Raises `ValueError` if several are."""
    given = [key for key in keys if getattr(model, key) not in (None, False, "", [])]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} cannot be used together; keep one")
    return given


class ResponseMessage(Definition):
    """One message to the customer. A bare text is short for `{text: ...}`."""

    text: Texts = []
    """A text with references such as `$session.params.name`. Of a list, one is picked at random."""
    payload: dict[str, JsonValue] | None = None
    """JSON for the client application, such as buttons. Its strings may hold references."""
    cases: "list[Case]" = []
    """The first case that holds is said."""
    language: str = ""
    """Conversations in this language get only its messages. By default, the agent's, which is the fallback."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_text(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if not at_most_one(self, "text", "payload", "cases"):
            raise ValueError("a message has one of: text, payload, cases")
        return self


Messages = Annotated[
    list[ResponseMessage],
    BeforeValidator(as_list, json_schema_input_type=Text | ResponseMessage | list[Text | ResponseMessage]),
]


class Case(Definition):
    when: Text = "true"
    """The condition that must hold."""
    say: Messages = []
    """One message or a list."""


class Response(Definition):
    set: dict[str, JsonValue] = {}
    """Session parameters to set, in order, or `$flow.NAME`. Values may hold references; null unsets."""
    say: Messages = []
    """One message to the customer, or a list."""


class ToolCall(Definition):
    name: str
    """The tool."""
    action: str = ""
    """May be left out when the tool has only one."""
    input: dict[str, JsonValue] = {}
    """The arguments. Values may hold references."""


class NextAction(Definition):
    """What a playbook does next, in place of the model's choice: one of tool, playbook, flow and finish."""

    tool: ToolCall | None = None
    """Calls this tool."""
    playbook: str = ""
    """Runs this playbook."""
    flow: str = ""
    """Runs this flow."""
    finish: Literal["OK", "CANCELLED", "FAILED", "ESCALATED"] | None = None
    """Finishes in this state."""
    parameters: dict[str, JsonValue] = {}
    """The inputs of the playbook or flow, or the outputs to finish with. Values may hold references."""
    summary: str = ""
    """The summary for the playbook that is run, or to finish with."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if not at_most_one(self, "tool", "playbook", "flow", "finish"):
            raise ValueError("`then` has one of: tool, playbook, flow, finish")
        return self


Trigger = Literal["start", "before_model", "before_action", "no_input"]


class Handler(Response):
    """A rule that the engine follows inside a playbook, whatever the model would do."""

    trigger: Trigger | None = None
    """The moment at which the handler runs."""
    event: str = Field("", max_length=256)
    """A custom event that the client application sends. Takes the place of `trigger`."""
    when: Text = "true"
    """The condition that must hold."""
    then: NextAction | None = None

    @model_validator(mode="after")
    def _one_occasion(self) -> Self:
        if not at_most_one(self, "trigger", "event"):
            raise ValueError("a handler has one of: trigger, event")
        return self

    @property
    def occasion(self) -> str:
        return self.trigger or f"event:{self.event}"
