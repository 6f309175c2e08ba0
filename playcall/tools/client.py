"""Tools with a `function` key, which the client application runs."""

from collections.abc import Mapping
from typing import Any, NoReturn

from jsonschema import Draft202012Validator, SchemaError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, SchemaResource

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.tool import ClientTool
from playcall.playbooks.release import Action
from playcall.tools.protocol import Resources, ToolDescription, ToolError, ToolKind


def describe(name: str, definition: ClientTool, files: Mapping[str, bytes]) -> ToolDescription:
    function = definition.function
    _check(function.input, "input")
    _check(function.output, "output")
    parameters = {"type": "object", "properties": {}} | function.input
    if parameters["type"] != "object" or (
        function.input and not function.input.keys() & {"type", "properties"}
    ):
        raise DefinitionError(
            "a function's input is the JSON Schema of an object",
            mend="Write `type: object`, and put the arguments under `properties`.",
            at=("function", "input"),
        )
    action = Action(
        tool=name,
        name=name,
        parameters=parameters,
        result=function.output,
        effect="read" if definition.read_only else "write",
        runner="client",
    )
    return ToolDescription([action])


def open_runner(definition: ClientTool, files: Mapping[str, bytes], resources: Resources) -> NoReturn:
    raise ToolError("Only the client application can run this tool.")


KIND = ToolKind(definition=ClientTool, describe=describe, open_runner=open_runner)


def _check(schema: dict[str, Any], key: str) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        cause = error.context[0] if error.context else error
        raise DefinitionError(
            f"not JSON Schema: {cause.message}", at=("function", key, *error.path)
        ) from None
    root = DRAFT202012.create_resource(schema)
    resolver = Registry[Any]().resolver_with_root(root)
    waiting: list[SchemaResource] = [root]
    while waiting:
        resource = waiting.pop()
        waiting += resource.subresources()
        if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                raise DefinitionError(
                    f"the $ref {reference} points to nothing in this schema", at=("function", key)
                ) from None
