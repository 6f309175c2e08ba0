import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.tool import OpenApiTool
from playcall.tools import registry
from tests.support.shapes import FORM, TEXT, parameter, record, ref

CHOICE = {"oneOf": [ref("A"), ref("B")], "discriminator": {"propertyName": "kind", "mapping": {"a": "A"}}}
LIMITED = {
    "type": "number",
    "minimum": 0,
    "exclusiveMinimum": True,
    "multipleOf": 5,
    "nullable": True,
    "enum": [5],
}
SPEC = {
    "openapi": "3.0.0",
    "servers": [{"url": "http://{host}", "variables": {"host": {"default": "127.0.0.1"}}}],
    "paths": {
        "/a/{id}": {
            "parameters": [parameter("id", "path", TEXT | {"x-agent-input-parameter": "id"}, style="simple")],
            "post": {
                "operationId": "a",
                "tags": ["t"],
                "requestBody": {
                    "content": {FORM: {"schema": ref("B"), "encoding": {"n": {"style": "form"}}}}
                },
                "responses": {"200": {"content": {"application/json": {"schema": CHOICE}}}},
            },
        }
    },
    "components": {
        "schemas": {
            "A": record("n", n=LIMITED, s=TEXT | {"pattern": "a", "maxLength": 3})
            | {"dependentRequired": {"s": ["n"]}},
            "B": {"allOf": [ref("A"), record(more={"type": "array", "items": CHOICE})]},
        }
    },
}
JUNK = [None, True, -1, 0, 1.5, "", "x", "(", [], [None], [[]], ["x", "x"], {}, {"x": None}, {"$ref": "#"}]
JUNK += [ref("A"), ref("B"), {"$ref": "@dialogflow/sessionId"}]


def places(node, path=()):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def describe_damaged(place, junk):
    node = spec = json.loads(json.dumps(SPEC))
    for key in place[:-1]:
        node = node[key]
    node[place[-1]] = copy.deepcopy(junk)
    try:
        description = registry.describe_tool(
            "t", OpenApiTool(openapi="a.json"), Files(json.dumps(spec).encode())
        )
    except DefinitionError:
        return
    for action in description.actions:
        for schema in (action.parameters, action.result):
            Draft202012Validator.check_schema(schema)
            Draft202012Validator(schema).is_valid({"n": 5, "s": "a", "more": [{"kind": "B", "n": 5}]})


class Files(dict):
    def __init__(self, content):
        super().__init__({"tools/a.json": content})

    def __missing__(self, path):
        raise DefinitionError(f"no file {path}")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(list(places(SPEC))), st.sampled_from(JUNK))
def test_a_damaged_file_gives_usable_schemas_or_a_clear_error(place, junk):
    describe_damaged(place, junk)
