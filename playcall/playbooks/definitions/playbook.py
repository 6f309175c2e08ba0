"""A playbook: a goal, the steps that reach it, and its signature."""

import re
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field

from playcall.playbooks.definitions.base import Definition, Duration
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.definitions.handler import Handler
from playcall.playbooks.definitions.model import ModelOverride, OwnModel
from playcall.playbooks.definitions.parameter import Parameter

# AGENT is Dialogflow's older spelling of PLAYBOOK.
REFERENCE = re.compile(r"\$\{\s*(TOOL|PLAYBOOK|AGENT|FLOW)\s*:\s*([^{}\n]*?)\s*\}", re.IGNORECASE)
MENTION = re.compile(r"\$(?:\{\s*(?=[\w.-]+\s*\}))?(?:session\.params\.)?([^\W\d]\w*(?:-\w+)*)")
"""Of a parameter: `$name`, `${name}` or `$session.params.name`."""


class Reference(NamedTuple):
    kind: str
    """TOOL, PLAYBOOK or FLOW."""
    name: str

    @classmethod
    def of(cls, found: re.Match[str]) -> "Reference":
        kind = found[1].upper()
        return cls("PLAYBOOK" if kind == "AGENT" else kind, found[2])


class EventWait(Definition):
    """An outside event that the playbook can wait for, by calling `wait_for_<name>`."""

    description: str = ""
    """Tells the model what the event means."""
    deadline: Duration
    """After this long, the playbook gets the event `<name>.timeout` instead."""


class FollowUp(Definition):
    """A later message that the playbook can set up, by calling `schedule_<name>`."""

    description: str = ""
    """Tells the model what the follow-up is for."""
    after: Duration
    """How long after it is scheduled the follow-up runs."""


class Playbook(Definition):
    goal: str = Field(min_length=1)
    """What the playbook achieves. Playbooks that refer to this one see it."""
    type: Literal["task", "routine"] = "task"
    """A task returns to its caller. A routine takes the conversation over."""
    steps: str = ""
    """Instructions as a nested list in a `|` block, with references such as `${TOOL: orders}`."""
    model: OwnModel = ModelOverride()
    """Another model for this playbook, or other settings than those in `agent.yaml`."""
    inputs: dict[str, Parameter] = {}
    """The parameters that the playbook is given. The name `summary` is reserved."""
    outputs: dict[str, Parameter] = {}
    """The parameters that it returns. `summary`, `state` and trusted parameters' names are not allowed."""
    tools: list[str] = []
    """Tools to offer although no step refers to them."""
    waits: dict[str, EventWait] = {}
    follow_ups: dict[str, FollowUp] = {}
    handlers: list[Handler] = []
    examples: list[Example] = []
    """Sample conversations. More can go in playbooks/NAME/, one to a file."""

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        """Everything that the playbook may use, in order of first mention."""
        named = map(Reference.of, REFERENCE.finditer(f"{self.goal}\n{self.steps}"))
        return tuple(dict.fromkeys([*named, *(Reference("TOOL", name) for name in self.tools)]))
