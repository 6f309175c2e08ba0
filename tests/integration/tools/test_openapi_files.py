import subprocess
import sys

import pytest
from pydantic import TypeAdapter, ValidationError

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.tool import Tool
from tests.support.shapes import TEXT, parameter, record, ref

SPEC = """\
openapi: 3.1.0
servers: [{url: "http://127.0.0.1:{port}/v1", variables: {port: {default: 1}}}]
paths:
  /orders/{id}:
    parameters:
      - {name: id, in: path, schema: {type: string, description: Référence}}
    get:
      operationId: getOrder
      summary: Look up an order.
      parameters:
        - {name: country, in: query, schema: {type: string, enum: [NO, on, 0123, 2024-01-01, 12:30, 7]}}
      responses:
        200: {content: {application/json: {schema: {type: object}}}}
"""


@pytest.mark.parametrize(
    "content",
    [SPEC.encode(), SPEC.encode("utf-8-sig"), SPEC.encode("utf-16"), SPEC.replace("\n", "\r\n").encode()],
    ids=["plain", "bom", "utf-16", "crlf"],
)
def test_yaml_means_what_its_author_wrote(load, content):
    action = load({"openapi": "../api.yaml"}, {"api.yaml": content}).action
    assert (action.name, action.description, action.effect) == ("getOrder", "Look up an order.", "read")
    assert action.result == {"type": "object"}
    assert action.parameters == {
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "Référence"},
            "country": {"type": "string", "enum": ["NO", "on", "0123", "2024-01-01", "12:30", "7"]},
        },
        "required": ["id"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("written", "kept"),
    [('"500"', {"maximum": 500}), ('"0.5"', {"maximum": 0.5}), (".nan", {}), (".inf", {}), ("lots", {})],
)
def test_a_bound_in_quotes_holds_and_a_senseless_one_is_left_out(load, written, kept):
    spec = SPEC.replace("type: string, description: Référence", f"type: number, maximum: {written}")
    action = load({"openapi": "../api.yaml"}, {"api.yaml": spec}).action
    assert action.parameters["properties"]["id"] == {"type": "number"} | kept


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("swagger: '2.0'\nbasePath: /v2", "Swagger 2"),
        ("", "not an OpenAPI 3.0 or 3.1"),
        ("openapi: 4.0.0", "not an OpenAPI 3.0 or 3.1"),
        ("openapi: 3.0.0\npaths: {}", "no operation"),
        ("openapi: 3.0.0\npaths: [\n", "line 3"),
        (b"openapi: \xff", "cannot be read"),
        ("- " * 200_000, "nested more than"),
        ("a: &a [*a]", "nested more than"),
        (BOMB, "more than 2,000,000 values"),
        ("openapi: 3.0.0\npaths: {/a: {get: {}}}", "names no server"),
    ],
    ids=range(10),
)
def test_unusable_files_are_refused_with_the_cause(load, content, message):
    with pytest.raises(DefinitionError, match=message):
        load({"openapi": "api.yaml"}, {"tools/api.yaml": content})


def test_references_bring_their_files_into_the_release(load):
    body = {"content": {"application/json": {"schema": {"$ref": "parts/order%20v2.json#/Order"}}}}
    tool = load(
        {"openapi": "..\\api.json", "base_url": "http://127.0.0.1:1"},
        {
            "api.json": {"openapi": "3.0.0", "paths": {"/a": {"post": {"requestBody": body}}}},
            "parts/order v2.json": {"Order": record(id={"$ref": "#/Id"}), "Id": {"$ref": "../id.yaml"}},
            "id.yaml": "type: string",
            "unused.yaml": "",
        },
    )
    assert sorted(tool.files) == ["api.json", "id.yaml", "parts/order v2.json"]
    assert tool.action.parameters["properties"] == {"id": TEXT}


@pytest.mark.parametrize(
    "reference", ["../../outside.json", "%2e%2e/%2e%2e/outside.json", "link.json", "ABSOLUTE", "URL"]
)
def test_nothing_outside_the_folder_is_read(api, folder, server, reference):
    outside = folder.parent / "outside.json"
    outside.write_text('{"type": "string"}')
    (folder / "tools/link.json").symlink_to(outside)
    reference = {"ABSOLUTE": str(outside), "URL": f"{server.url}/schema.json"}.get(reference, reference)
    with pytest.raises(DefinitionError, match="outside the agent folder"):
        api("POST /a", body={"$ref": reference})
    assert server.connections == 0


@pytest.mark.parametrize(
    ("schemas", "message"), [({}, "does not exist"), ({"A": ref("A")}, "back to itself")]
)
def test_broken_references_are_named(api, schemas, message):
    with pytest.raises(DefinitionError, match=message):
        api("POST /a", body=ref("A"), schemas=schemas)


def test_every_operation_gets_a_stable_unique_valid_name(api):
    ids = ["x" * 79 + "1", "x" * 79 + "2", "orders.get", "same", "same", "注文"]
    paths = {f"/{n}": {"get": {"operationId": name}} for n, name in enumerate(ids)} | {"/a/{id}": {"get": {}}}
    tool = api(paths=paths)
    assert len(tool.actions) == 8
    assert {"orders_get", "get_a_id"} < tool.actions.keys()
    assert all(len(name) <= 64 and name.isascii() and name.isidentifier() for name in tool.actions)
    assert all(any(name in warning for warning in tool.warnings) for name in tool.actions.keys() - {"act"})
    assert api(paths=dict(reversed(paths.items()))).actions.keys() == tool.actions.keys()
    assert api(paths=paths, operations=["GET /3"]).action.name in tool.actions


def test_operations_are_chosen_by_id_route_tag_or_pattern(api):
    paths = {
        f"/{name}": {"get": {"operationId": name, "tags": [name[0]]}} for name in ("ab", "ac", "b", "c", "d")
    }
    assert list(api(paths=paths, operations=["a?", "GET /b", "tag:c"]).actions) == ["ab", "ac", "b", "c"]
    with pytest.raises(DefinitionError, match="no operation matches akt") as caught:
        api(operations=["act", "akt"])
    assert (caught.value.at, caught.value.mend) == (("operations", 1), "Did you mean act?")


def test_unsupported_media_types_are_reported(api):
    upload = {"post": {"requestBody": {"content": {"image/png": {}}}}}
    tool = api(paths={"/photo": upload})
    assert list(tool.actions) == ["act"]
    assert tool.warnings == ["POST /photo is left out: its body is image/png, not JSON, a form or plain text"]


def test_settings_apply_to_their_action(api):
    settings = {"act": {"read_only": True, "timeout": "2s", "description": "Search."}}
    tool = api("POST /search", paths={"/b": {"put": {"operationId": "b"}}}, idempotent=True, actions=settings)
    assert [(a.effect, a.idempotent, a.timeout) for a in tool.actions.values()] == [
        ("read", False, 2),
        ("write", True, 30),
    ]
    assert tool.action.description == "Search."
    assert not api("DELETE /a").action.idempotent
    with pytest.raises(DefinitionError, match="no action akt"):
        api(actions={"akt": {}})


def test_a_large_action_can_be_narrowed(api):
    body = record("id", id=TEXT, extra=TEXT | {"description": "long " * 9000})
    assert "tokens in every prompt" in api("POST /a", body=body).warnings[0]
    tool = api("POST /a", body=body, actions={"act": {"arguments": ["id"]}})
    assert (tool.action.parameters["properties"], tool.warnings) == ({"id": TEXT}, [])
    with pytest.raises(DefinitionError, match="requires id"):
        api("POST /a", body=body, actions={"act": {"arguments": ["extra"]}})


def test_shared_schemas_do_not_multiply(api):
    schemas = {f"S{n}": record(a=ref(f"S{n + 1}"), b=ref(f"S{n + 1}")) for n in range(40)} | {"S40": TEXT}
    assert len(str(api("POST /a", body=ref("S0"), schemas=schemas).action.parameters)) < 10_000


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "ftp://127.0.0.1", "http://me:hunter2@127.0.0.1", "http://127.0.0.1:x"]
)
def test_a_bad_base_url_is_refused(api, url):
    with pytest.raises(DefinitionError, match="base_url") as caught:
        api(base_url=url)
    assert "hunter2" not in str(caught.value)


def test_headers_that_steer_a_request_are_no_arguments(api):
    names = [
        "Host",
        "Authorization",
        "Content-Length",
        "X-HTTP-Method-Override",
        "idempotency-key",
        "X-Shop",
        "X-Note",
    ]
    tool = api(parameters=[parameter(name, "header") for name in names], headers={"x-shop": "7"})
    assert list(tool.action.parameters["properties"]) == ["X-Note"]


@pytest.mark.parametrize(
    ("settings", "at", "message"),
    [
        ({"opnapi": "a"}, (), "exactly one of these keys: openapi"),
        ({"openapi": "a", "base_ur": "x"}, ("base_ur",), "Extra"),
        ({"openapi": "a", "auth": {"bearer": "hunter2"}}, ("auth", "bearer"), "never written in a file"),
    ],
)
def test_a_fault_in_a_tool_file_gives_one_error_at_its_place(settings, at, message):
    with pytest.raises(ValidationError) as caught:
        TypeAdapter(Tool).validate_python(settings)
    [error] = caught.value.errors()
    assert error["loc"] == at
    assert message in error["msg"]


def test_describing_imports_no_http_library():
    code = "import sys, playcall.tools.openapi.kind\n"
    code += "print({'httpx', 'openapi_core'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
