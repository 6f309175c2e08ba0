"""Types the arguments that flows and handlers pass, once the schemas of what they call are known."""

from collections.abc import Callable, Iterator
from typing import Any

from playcall.authoring.document import Node
from playcall.authoring.values import read_untyped
from playcall.playbooks.definitions.handler import NextAction, ToolCall
from playcall.playbooks.definitions.playbook import Playbook, Reference
from playcall.playbooks.flows.layout import everything_in
from playcall.playbooks.problem import Keys
from playcall.playbooks.release import Release
from playcall.playbooks.schema_shape import Schema, Shape
from playcall.tools.unquoted import typed

_Call = tuple[Keys, dict[str, Any], Schema]
"""Where in the release some arguments are, the arguments, and their schema."""


def type_arguments(release: Release, node_at: Callable[[Keys], Node | None]) -> None:
    """Reads them again, in place: only the schema tells `version: 1.10` from `version: "1.10"`."""
    for at, arguments, schema in _calls(release):
        type_as_written(arguments, node_at(at), schema)


def type_as_written(arguments: dict[str, Any], node: Node | None, schema: Schema) -> None:
    if arguments and node and isinstance(node.value, dict):
        shape = Shape(schema)
        for name in arguments.keys() & node.value.keys():
            arguments[name] = typed(read_untyped(node.value[name]), [shape.child(name)])


def _calls(release: Release) -> Iterator[_Call]:
    for name in release.flows:
        for at, fulfillment in everything_in(release, name):
            yield from _tool_call(release, at, fulfillment.tool)
    for name, playbook in release.playbooks.items():
        for index, handler in enumerate(playbook.handlers):
            if then := handler.then:
                at = ("playbooks", name, "handlers", index, "then")
                yield from _tool_call(release, at, then.tool)
                yield (*at, "parameters"), then.parameters, _parameters_schema(release, playbook, then)


def _tool_call(release: Release, at: Keys, call: ToolCall | None) -> Iterator[_Call]:
    if call and (action := release.action(call.name, call.action)):
        yield (*at, "tool", "input"), call.input, action.parameters


def _parameters_schema(release: Release, playbook: Playbook, then: NextAction) -> Schema:
    """A playbook that finishes, or jumps to a routine, gives its own outputs."""
    callee = release.callee(
        Reference("FLOW", then.flow) if then.flow else Reference("PLAYBOOK", then.playbook)
    )
    declared = dict(callee.inputs if callee else {})
    if callee is None or callee.jump:
        declared |= playbook.outputs
    return {"properties": {name: parameter.json_schema() for name, parameter in declared.items()}}
