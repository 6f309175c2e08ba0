"""The values that an example passes to tools and playbooks, each with the schema that it should fit."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from playcall.playbooks.checks.problem import Keys
from playcall.playbooks.checks.shape import Schema, Shape
from playcall.playbooks.definitions.example import Example, ToolUse
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.release import Action, Release


class Contract:
    def __init__(self, title: str, schema: Schema) -> None:
        self.title = title
        self.schema = schema
        self.shape = Shape(schema)

    @cached_property
    def validator(self) -> Any:
        from jsonschema import Draft202012Validator

        return Draft202012Validator(self.schema)


class Payload(NamedTuple):
    at: Keys
    """The path inside the example."""
    value: Any
    contract: Contract
    whole: bool
    """Whether required keys must be there."""


def action_of(release: Release, use: ToolUse) -> Action | None:
    actions = release.actions.get(use.name, {})
    if len(actions) == 1 and use.action in ("", use.name):
        return next(iter(actions.values()))
    return actions.get(use.action)


class Payloads:
    def __init__(self, release: Release) -> None:
        self._release = release
        self._actions = {
            (tool, name): (
                Contract(f"the input of `{name}`", action.parameters),
                Contract(f"the output of `{name}`", action.result),
            )
            for tool, actions in release.actions.items()
            for name, action in actions.items()
        }
        self._playbooks = {
            name: (
                Contract(f"the inputs of `{name}`", self._object(playbook.inputs, release.agent.parameters)),
                Contract(f"the outputs of `{name}`", self._object(playbook.outputs, {})),
            )
            for name, playbook in release.playbooks.items()
        }

    @staticmethod
    def _object(parameters: Mapping[str, Parameter], session: Mapping[str, Parameter]) -> Schema:
        return {
            "type": "object",
            "properties": {name: each.json_schema() for name, each in parameters.items()},
            "required": [name for name, each in parameters.items() if each.required and name not in session],
            "additionalProperties": False,
        }

    def of(self, playbook: str, example: Example) -> Iterator[Payload]:
        inputs, outputs = self._playbooks[playbook]
        yield Payload(("inputs",), example.inputs, inputs, False)
        yield Payload(("outputs",), example.outputs, outputs, example.state == "OK")
        for index, step in enumerate(example.actions):
            if step.tool and (action := action_of(self._release, step.tool)):
                inputs, outputs = self._actions[step.tool.name, action.name]
                yield Payload(("actions", index, "tool", "input"), step.tool.input, inputs, True)
                # Authors are right to trim outputs, and a string is an error text.
                if not isinstance(step.tool.output, str | None):
                    yield Payload(("actions", index, "tool", "output"), step.tool.output, outputs, False)
            elif (use := step.playbook) and use.name in self._playbooks:
                inputs, outputs = self._playbooks[use.name]
                task = self._release.playbooks[use.name].type == "task"
                yield Payload(("actions", index, "playbook", "inputs"), use.inputs, inputs, task)
                yield Payload(("actions", index, "playbook", "outputs"), use.outputs, outputs, False)
