"""Where a schema says string, a value keeps the text that its author wrote."""

import pytest

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.tool import OpenApiTool
from playcall.tools.openapi.api import Api
from tests.support.shapes import SPELLINGS

SPELLINGS += ["1.0", "true", "True", "FALSE", "NULL", ".5", ".inf", "0.10000000000000000001"]
SPEC = """\
openapi: 3.1.0
paths:
  /a:
    post:
      operationId: act
      requestBody: {content: {application/json: {schema: {type: object, properties: {v: SCHEMA}}}}}
components:
  schemas:
    Text: {type: string}
    Choices: {enum: [1.10]}
    Pair: {type: object, properties: {a: {type: string}, b: {type: number}}}
"""
TEXT, CHOICES, PAIR = (f'$ref: "#/components/schemas/{name}"' for name in ("Text", "Choices", "Pair"))
OFFLINE = {"openapi": "api.yaml", "base_url": "http://127.0.0.1:9"}


@pytest.fixture
def offered(load):
    def offered(schema):
        return load(OFFLINE, {"tools/api.yaml": SPEC.replace("SCHEMA", schema)}).action.parameters[
            "properties"
        ]["v"]

    return offered


@pytest.mark.parametrize("text", SPELLINGS)
@pytest.mark.parametrize("said", ["type: string", TEXT, f"allOf: [{{{TEXT}}}]"])
def test_every_spelling_under_every_keyword(offered, said, text):
    schema = offered(f"{{{said}, enum: [{text}], const: {text}, default: {text}, example: {text}}}")
    assert schema == {"type": "string", "enum": [text], "const": text, "default": text, "examples": [text]}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (f"{{type: string, {CHOICES}}}", {"enum": ["1.10"]}),
        (f"{{allOf: [{{{CHOICES}}}, {{{TEXT}}}]}}", {"enum": ["1.10"]}),
        ("{type: string, nullable: true, enum: [1.10, null]}", {"enum": ["1.10", None]}),
        ("{type: [string, 'null'], default: NULL, const: 1.10}", {"default": None, "const": "1.10"}),
        (f"{{{TEXT}, nullable: true, default: 1.10}}", {"default": "1.10"}),
        ("{type: string, anyOf: [{const: 1.10}]}", {"anyOf": [{"const": "1.10"}]}),
        ("{type: string, not: {enum: [1.10]}}", {"not": {"enum": ["1.10"]}}),
        ("{type: array, items: {type: string}, default: [1.10, 2]}", {"default": ["1.10", "2"]}),
        (
            f"{{{PAIR}, default: {{a: 1.10, b: 1.10, c: 1.10}}}}",
            {"default": {"a": "1.10", "b": 1.1, "c": 1.1}},
        ),
        (
            f"{{{PAIR}, anyOf: [{{properties: {{a: {{const: 1.10}}}}}}]}}",
            {"anyOf": [{"properties": {"a": {"const": "1.10"}}}]},
        ),
        ("{propertyNames: {enum: [1.10]}}", {"propertyNames": {"enum": ["1.10"]}}),
        (
            "{properties: {1.10: {}, true: {}}, required: [1.10, true]}",
            {"properties": {"1.10": {}, "true": {}}, "required": ["1.10", "true"]},
        ),
        (
            "{properties: {default: {type: number, maximum: 1.50}}}",
            {"properties": {"default": {"type": "number", "maximum": 1.5}}},
        ),
        ("{type: number, enum: [1.10, 1e3], default: 1.10}", {"enum": [1.1, 1000], "default": 1.1}),
        ("{type: boolean, default: True}", {"default": True}),
        ("{type: [string, number], enum: [1.10, True]}", {"enum": [1.1, "True"]}),
        ("{anyOf: [{type: string}, {const: 1.10}]}", {"anyOf": [{"type": "string"}, {"const": 1.1}]}),
        ("{enum: [1.10, True]}", {"enum": [1.1, True]}),
        ("{<<: [{type: string}, {type: number, enum: [1.10]}]}", {"type": "string", "enum": ["1.10"]}),
    ],
)
def test_the_type_may_be_given_elsewhere_and_other_types_stay(offered, written, expected):
    schema = offered(written)
    assert {key: schema[key] for key in expected} == expected


async def test_json_is_read_alike_and_the_text_is_what_the_api_gets(load, server):
    spec = """{"openapi": "3.0.3", "paths": {"/a": {"get": {"operationId": "act", "parameters": [
        {"name": "v", "in": "query", "schema": {"type": "string", "enum": [1.10, 1e3, 7, true]}},
        {"name": "w", "in": "query", "schema": {"allOf": [{"type": "string"}], "default": 2.50}}]}}}}"""
    tool = load({"openapi": "a.json", "base_url": server.url, "bind": {"w": "w"}}, {"tools/a.json": spec})
    assert tool.action.parameters["properties"]["v"]["enum"] == ["1.10", "1e3", "7", "true"]
    await tool.call({"v": "1.10"})
    assert server.last.target == "/a?v=1.10&w=2.50"


async def test_a_server_s_variable_keeps_its_text(load, server):
    servers = f'servers: [{{url: "{server.url}/{{version}}", variables: {{version: {{default: 1.10}}}}}}]\n'
    await load({"openapi": "api.yaml"}, {"tools/api.yaml": servers + SPEC.replace("SCHEMA", "{}")}).call()
    assert server.last.target == "/1.10/a"


@pytest.mark.parametrize(
    ("file", "spec", "key"),
    [
        ("a.yaml", "openapi: 3.0.0\npaths:\n  /a: {get: {}}\n  /a: {put: {}}", "paths./a"),
        ("a.json", '{"openapi": "3.0.0", "paths": {"/a": {"get": {"tags": []}, "get": {}}}}', "paths./a.get"),
        (
            "a.yaml",
            SPEC.replace("SCHEMA", "{properties: {title: {}, title: {type: string}}}"),
            "properties.title",
        ),
    ],
)
def test_a_key_given_twice_is_refused_but_a_stored_release_still_runs(load, file, spec, key):
    settings = OFFLINE | {"openapi": file}
    with pytest.raises(DefinitionError, match=f"{key}` twice"):
        load(settings, {f"tools/{file}": spec})
    assert Api(OpenApiTool(**settings), lambda _: spec.encode()).operations


def test_a_repeat_that_loses_nothing_of_use_is_accepted(offered):
    assert offered("{type: string, type: string, title: A, title: B, x-a: 1, x-a: 2}") == {"type": "string"}


def test_what_the_file_holds_in_vain_draws_a_warning(api):
    tool = api(paths={"/b": {"GET": {"operationId": "b"}}}, root={"guards": {"approve": True}})
    assert tool.warnings == [
        "`guards` has no effect in tools/api.json",
        "`GET` under /b is left out: it is no method that Playcall calls",
    ]
