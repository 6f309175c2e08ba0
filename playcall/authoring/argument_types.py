"""Types the arguments that flows and handlers pass, once the schemas of what they call are known."""

from collections.abc import Callable
from typing import Any

from playcall.authoring.yaml_reader import YamlNode
from playcall.authoring.yaml_types import read_untyped
from playcall.playbooks.definitions.flow import Fulfillment
from playcall.playbooks.definitions.handler import NextAction
from playcall.playbooks.definitions.playbook import Playbook, Reference
from playcall.playbooks.flows.addresses import fulfillments_in
from playcall.playbooks.problem import Keys
from playcall.playbooks.release import Release
from playcall.playbooks.schema_shape import Schema, Shape
from playcall.playbooks.tree import find_all
from playcall.tools.unquoted import typed


def type_arguments(release: Release, node_at: Callable[[Keys], YamlNode | None]) -> None:
    """Changes them in place. Only the schema says whether an unquoted `version: 1.10` is a number or text."""
    steps: list[tuple[Keys, Fulfillment | NextAction]] = []
    for name in release.flows:
        steps += fulfillments_in(release, name)
    for name, playbook in release.playbooks.items():
        for at, then in find_all(NextAction, playbook.handlers, ("playbooks", name, "handlers")):
            schema = _parameters_schema(release, playbook, then)
            type_as_written(then.parameters, node_at((*at, "parameters")), schema)
            steps.append((at, then))
    for at, step in steps:
        if (call := step.tool) and (action := release.action(call.name, call.action)):
            type_as_written(call.input, node_at((*at, "tool", "input")), action.parameters)


def type_as_written(arguments: dict[str, Any], node: YamlNode | None, schema: Schema) -> None:
    if arguments and node and isinstance(node.value, dict):
        shape = Shape(schema)
        for name in arguments.keys() & node.value.keys():
            arguments[name] = typed(read_untyped(node.value[name]), [shape.child(name)])


def _parameters_schema(release: Release, playbook: Playbook, then: NextAction) -> Schema:
    """A playbook that finishes, or jumps to a routine, gives its own outputs."""
    target = Reference("FLOW", then.flow) if then.flow else Reference("PLAYBOOK", then.playbook)
    callee = release.callee(target)
    declared = dict(callee.inputs if callee else {})
    if callee is None or callee.jump:
        declared |= playbook.outputs
    return {"properties": {name: parameter.json_schema() for name, parameter in declared.items()}}
