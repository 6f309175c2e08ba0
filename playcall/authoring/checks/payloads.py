"""The values that an example passes to tools and playbooks, each with the schema that it should fit."""

from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from playcall.playbooks.definitions.example import Example, ToolUse
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.definitions.playbook import Reference
from playcall.playbooks.problem import Keys
from playcall.playbooks.release import Action, Release, Signature
from playcall.playbooks.schema_shape import Schema, Shape


class Contract:
    def __init__(self, title: str, schema: Schema) -> None:
        self.title = title
        self.schema = schema
        self.shape = Shape(schema)

    @cached_property
    def validator(self) -> Any:
        from playcall.engine.interpret import validator_for

        return validator_for(self.schema)


class Payload(NamedTuple):
    at: Keys
    """The path inside the example."""
    value: Any
    contract: Contract
    whole: bool
    """Whether required keys must be there."""


def action_of(release: Release, use: ToolUse) -> Action | None:
    """Dialogflow's examples name a tool's only action after the tool."""
    return release.action(use.name, use.action) or (
        release.action(use.name, "") if use.action == use.name else None
    )


class Payloads:
    def __init__(self, release: Release) -> None:
        self._release = release
        self._contracts: dict[object, tuple[Contract, Contract]] = {}

    def of(self, playbook: str, example: Example) -> Iterator[Payload]:
        if own := self._release.callee(Reference("PLAYBOOK", playbook)):
            inputs, outputs = self._of_signature(Reference("PLAYBOOK", playbook), own)
            yield Payload(("inputs",), example.inputs, inputs, False)
            yield Payload(("outputs",), example.outputs, outputs, example.state == "OK")
        for index, step in enumerate(example.actions):
            if step.tool and (action := action_of(self._release, step.tool)):
                inputs, outputs = self._of_action(action)
                yield Payload(("actions", index, "tool", "input"), step.tool.input, inputs, True)
                # Authors are right to trim outputs, and a string is an error text.
                output = step.tool.output
                if not (isinstance(output, str | None) or (isinstance(output, dict) and output.get("error"))):
                    yield Payload(("actions", index, "tool", "output"), output, outputs, False)
            elif use := step.playbook or step.flow:
                kind = "playbook" if step.playbook else "flow"
                if callee := self._release.callee(reference := Reference(kind.upper(), use.name)):
                    inputs, outputs = self._of_signature(reference, callee)
                    yield Payload(("actions", index, kind, "inputs"), use.inputs, inputs, not callee.jump)
                    yield Payload(("actions", index, kind, "outputs"), use.outputs, outputs, False)

    def _of_action(self, action: Action) -> tuple[Contract, Contract]:
        if (key := id(action)) not in self._contracts:
            self._contracts[key] = (
                Contract(f"the input of `{action.name}`", action.parameters),
                Contract(f"the output of `{action.name}`", action.result),
            )
        return self._contracts[key]

    def _of_signature(self, reference: Reference, signature: Signature) -> tuple[Contract, Contract]:
        if reference not in self._contracts:
            session = self._release.agent.parameters
            self._contracts[reference] = (
                Contract(f"the inputs of `{reference.name}`", _object(signature.inputs, filled=session)),
                Contract(f"the outputs of `{reference.name}`", _object(signature.outputs, filled=())),
            )
        return self._contracts[reference]


def _object(parameters: Mapping[str, Parameter], *, filled: Container[str]) -> Schema:
    return {
        "type": "object",
        "properties": {name: each.json_schema() for name, each in parameters.items()},
        "required": [name for name, each in parameters.items() if each.required and name not in filled],
        "additionalProperties": False,
    }
