"""The values that an example passes to tools and playbooks, each with the schema that it should fit."""

from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from playcall.playbooks.definitions.example import Example, FlowUse, ToolUse
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.definitions.playbook import Reference
from playcall.playbooks.problem import Keys
from playcall.playbooks.release import Action, Release
from playcall.playbooks.schema_shape import Schema, Shape
from playcall.playbooks.tree import value_at


class NamedSchema:
    """A JSON Schema that values must fit. `title` names it in messages."""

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
    expected: NamedSchema
    complete: bool
    """Whether the schema's required keys must be there."""


def action_of(release: Release, use: ToolUse) -> Action | None:
    """Dialogflow's examples name a tool's only action after the tool."""
    action = release.action(use.name, use.action)
    return release.action(use.name, "") if action is None and use.action == use.name else action


class ExamplePayloads:
    """Finds the payloads of examples. It caches schemas, since many examples use the same action."""

    def __init__(self, release: Release) -> None:
        self._release = release
        self._schemas: dict[object, NamedSchema] = {}

    def of(self, playbook: str, example: Example) -> Iterator[Payload]:
        yield from self._of_run((), Reference("PLAYBOOK", playbook), example)
        for index, step in enumerate(example.actions):
            if (use := step.tool) and (action := action_of(self._release, use)):
                at, name, output = ("actions", index, "tool"), action.name, use.output
                takes = self._schema(action.tool, f"the input of `{name}`", action.parameters)
                yield Payload((*at, "input"), use.input, takes, complete=True)
                # An output may be trimmed, and a string is an error text.
                if not (isinstance(output, str | None) or value_at(output, ["error"])):
                    gives = self._schema(action.tool, f"the output of `{name}`", action.result)
                    yield Payload((*at, "output"), output, gives, complete=False)
            elif run := step.playbook or step.flow:
                kind = "playbook" if step.playbook else "flow"
                yield from self._of_run(("actions", index, kind), Reference(kind.upper(), run.name), run)

    def _of_run(self, at: Keys, target: Reference, run: Example | FlowUse) -> Iterator[Payload]:
        """`run` is the example itself, or an action in it that runs a playbook or flow."""
        if callee := self._release.callee(target):
            session, own = self._release.agent.parameters, isinstance(run, Example)
            takes = self._schema(target, f"the inputs of `{target.name}`", _object(callee.inputs, session))
            gives = self._schema(target, f"the outputs of `{target.name}`", _object(callee.outputs))
            yield Payload((*at, "inputs"), run.inputs, takes, complete=not (own or callee.jump))
            yield Payload((*at, "outputs"), run.outputs, gives, complete=own and run.state == "OK")

    def _schema(self, owner: object, title: str, schema: Schema) -> NamedSchema:
        if (owner, title) not in self._schemas:
            self._schemas[owner, title] = NamedSchema(title, schema)
        return self._schemas[owner, title]


def _object(parameters: Mapping[str, Parameter], filled: Container[str] = ()) -> Schema:
    return {
        "type": "object",
        "properties": {name: each.json_schema() for name, each in parameters.items()},
        "required": [name for name, each in parameters.items() if each.required and name not in filled],
        "additionalProperties": False,
    }
