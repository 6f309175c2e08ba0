import json
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import ValidationError

from playcall.tools.protocol import ToolError
from tests.support.shapes import FORM, NUMBER, TEXT, parameter, record, ref

LIST, OBJECT = ["a b", "c"], {"R": 1, "G": True}


@pytest.mark.parametrize(
    ("location", "style", "explode", "value", "wire"),
    [
        ("path", "simple", False, "A/1 #2", "A%2F1%20%232"),
        ("path", "simple", False, LIST, "a%20b,c"),
        ("path", "simple", False, OBJECT, "R,1,G,true"),
        ("path", "simple", True, OBJECT, "R=1,G=true"),
        ("path", "label", False, LIST, ".a%20b,c"),
        ("path", "label", True, LIST, ".a%20b.c"),
        ("path", "label", True, OBJECT, ".R=1.G=true"),
        ("path", "matrix", False, 5.0, ";v=5"),
        ("path", "matrix", False, LIST, ";v=a%20b,c"),
        ("path", "matrix", True, LIST, ";v=a%20b;v=c"),
        ("path", "matrix", True, OBJECT, ";R=1;G=true"),
        ("query", "form", True, "é&x=+", "v=%C3%A9%26x%3D%2B"),
        ("query", "form", True, False, "v=false"),
        ("query", "form", True, "", "v="),
        ("query", "form", True, LIST, "v=a%20b&v=c"),
        ("query", "form", False, ["a,b", "c"], "v=a%2Cb,c"),
        ("query", "form", True, OBJECT, "R=1&G=true"),
        ("query", "form", False, OBJECT, "v=R,1,G,true"),
        ("query", "spaceDelimited", False, [1, 2], "v=1%202"),
        ("query", "pipeDelimited", False, [1, 2], "v=1%7C2"),
        ("query", "deepObject", True, {"a": {"b": [1]}}, "v%5Ba%5D%5Bb%5D%5B0%5D=1"),
        ("header", "simple", False, "Café", "Café"),
        ("header", "simple", False, LIST, "a b,c"),
        ("header", "simple", True, OBJECT, "R=1,G=true"),
        ("cookie", "form", True, "a; b=c", "v=a%3B%20b%3Dc"),
        ("cookie", "form", False, LIST, "v=a%20b,c"),
    ],
)
async def test_each_style(api, server, location, style, explode, value, wire):
    route = "GET /x/{v}" if location == "path" else "GET /x"
    await api(route, parameters=[parameter("v", location, {}, style=style, explode=explode)]).call(
        {"v": value}
    )
    target, headers = server.last.target, server.last.headers
    assert {
        "path": target[3:],
        "query": target[3:],
        "header": headers.get("v"),
        "cookie": headers.get("cookie"),
    }[location] == wire


async def test_json_and_reserved_parameters(api, server):
    declared = [
        {"name": "f", "in": "query", "content": {"application/json": {"schema": record(a=TEXT)}}},
        parameter("u", allowReserved=True),
    ]
    await api(parameters=declared).call({"f": {"a": "b"}, "u": "/a:b&c#"})
    assert server.last.target == "/orders?f=%7B%22a%22%3A%22b%22%7D&u=/a:b%26c%23"


@pytest.mark.parametrize(
    "value", ["", " ", "/", ".", "..", "../admin", "a/../b", "..\\b", "..;", "all", "all/", "7/refund"]
)
async def test_a_path_value_cannot_lead_elsewhere(api, server, value):
    others = {"/orders/all": {"delete": {}}, "/orders/{id}/refund": {"delete": {}}}
    with pytest.raises(ToolError, match=r"cannot be empty|another part of the API"):
        await api("DELETE /orders/{id}", paths=others).call({"id": value})
    assert server.requests == []


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        (parameter("v", "header"), "a\r\nX-Admin: 1"),
        (parameter("v", "header", {}), ["a,b"]),
        (parameter("v", "query", {}, style="pipeDelimited"), ["a|b"]),
        (parameter("v", "query", {}, style="deepObject"), {"a][b": 1}),
        (parameter("v", "query", {}), {"Owner": "someone"}),
        (parameter("v"), "x" * 70_000),
        (parameter("v", schema=TEXT | {"format": "date"}), "tomorrow"),
    ],
    ids=range(7),
)
async def test_a_value_that_cannot_arrive_as_meant_is_refused(api, server, declared, value):
    with pytest.raises(ToolError) as caught:
        await api(parameters=[declared, parameter("owner")]).call({"v": value})
    assert type(caught.value) is ToolError
    assert server.requests == []


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(value=st.text(st.sampled_from("a./\\%2eF?#&=+; é\n\0{}") | st.characters(codec="utf-8"), max_size=8))
async def test_any_text_arrives_intact_or_not_at_all(api, server, value):
    tool = api("POST /a/{p}/b", parameters=[parameter("q")], body=record(f=TEXT), media=FORM)
    try:
        await tool.call({"p": value, "q": value, "f": value})
    except ToolError:
        assert "." in value or not value.strip("/\\ ")
        return
    path, _, query = server.last.target.partition("?")
    assert [unquote(segment) for segment in path.split("/")] == ["", "a", value, "b"]
    assert parse_qsl(query) + server.last.form == [("q", value), ("f", value)]


async def test_body_properties_stand_beside_parameters(api, server):
    tool = api(
        "POST /orders/{id}/refund", body=record("amount", amount=NUMBER, note=TEXT | {"default": "none"})
    )
    assert tool.action.parameters["required"] == ["id", "amount"]
    await tool.call({"id": "A-1", "amount": 19.99})
    assert (server.last.target, server.last.json) == ("/orders/A-1/refund", {"amount": 19.99})
    assert server.last.headers["content-type"] == "application/json"
    assert server.last.headers["idempotency-key"] == "k-1"


async def test_clashing_names_stay_apart(api, server):
    tool = api("PUT /orders/{id}", parameters=[parameter("id")], body=record(id=TEXT))
    await tool.call({"id": "1", "query_id": "2", "requestBody": {"id": "3"}})
    assert (server.last.target, server.last.json) == ("/orders/1?id=2", {"id": "3"})


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ({"oneOf": [record("card", card=TEXT), record("iban", iban=TEXT)]}, {"iban": "DE1"}),
        ({"oneOf": [record(card=TEXT), record(iban=TEXT)]}, {"iban": "DE1"}),
        ({"anyOf": [record(card=TEXT), record(iban=TEXT)]}, {"card": "4", "iban": "DE1"}),
        ({"type": "array", "items": NUMBER}, []),
        ({"type": "object"}, {"any": {"thing": None}}),
        (NUMBER, 0),
    ],
)
async def test_other_bodies_go_whole(api, server, body, value):
    await api("POST /pay", body=body).call({"requestBody": value})
    assert server.last.json == value


async def test_a_true_one_of_stays_exclusive(api):
    tool = api("POST /pay", body={"oneOf": [record("card", card=TEXT), record("iban", iban=TEXT)]})
    with pytest.raises(ValidationError):
        await tool.call({"requestBody": {"card": "4", "iban": "DE1"}})


async def test_all_of_merges_and_read_only_properties_go(api, server):
    schemas = {"Base": record("a", a=TEXT, id=ref("Id")), "Id": TEXT | {"readOnly": True}}
    tool = api("POST /a", body={"allOf": [ref("Base"), record("b", "id", b=NUMBER)]}, schemas=schemas)
    assert tool.action.parameters["properties"] == {"a": TEXT, "b": NUMBER}
    assert tool.action.parameters["required"] == ["a", "b"]
    await tool.call({"a": "x", "b": 1})
    assert server.last.json == {"a": "x", "b": 1}


async def test_a_discriminator_picks_the_subtype(api, server):
    choice = {
        "oneOf": [ref("Card"), ref("Bank")],
        "discriminator": {"propertyName": "kind", "mapping": {"card": "Card"}},
    }
    schemas = {
        "Method": record("kind", kind=TEXT) | choice,
        "Card": {"allOf": [ref("Method"), record("number", number=TEXT)]},
        "Bank": {"allOf": [ref("Method"), record("iban", iban=TEXT)]},
    }
    tool = api("POST /a", body=ref("Method"), schemas=schemas)
    for value in ({"kind": "card", "number": "4"}, {"kind": "Bank", "iban": "DE1"}):
        await tool.call({"requestBody": value})
        assert server.last.json == value
    with pytest.raises(ValidationError):
        await tool.call({"requestBody": {"kind": "card", "iban": "DE1"}})


@pytest.mark.parametrize(
    "note",
    [
        TEXT | {"nullable": True},
        TEXT | {"nullable": True, "enum": ["a"]},
        {"type": ["string", "null"]},
        {"allOf": [ref("Note")], "nullable": True},
        ref("Note") | {"nullable": True},
    ],
)
async def test_null_is_sent_and_an_omitted_field_is_not(api, server, note):
    await api("PATCH /a", body=record(note=note, other=TEXT), schemas={"Note": TEXT}).call({"note": None})
    assert server.last.json == {"note": None}


async def test_recursive_schemas(api, server):
    node = record(
        name=TEXT,
        parts={"type": "array", "items": ref("Node")},
        parent={"allOf": [ref("Node")], "nullable": True},
    )
    tool = api("POST /a", body=ref("Node"), schemas={"Node": node})
    value = {"parts": [{"parts": [{"name": "deep", "parent": None}]}]}
    await tool.call(value)
    assert server.last.json == value
    with pytest.raises(ValidationError):
        await tool.call({"parts": [{"parent": {"name": 5}}]})


def test_old_and_loose_keywords_become_json_schema(api):
    written = {
        "type": "Number",
        "minimum": 0,
        "exclusiveMinimum": True,
        "required": True,
        "multipleOf": 0.01,
        "xml": {},
    }
    tool = api("POST /a", body=record(a=written, b=TEXT | {"pattern": r"\p{L}+"}))
    assert tool.action.parameters["properties"] == {"a": {"type": "number", "exclusiveMinimum": 0}, "b": TEXT}


async def test_forms(api, server):
    body = record(amount=NUMBER, metadata={}, tags={}, items={}, expand={}, extra={})
    encoding = {"expand": {"style": "deepObject"}, "extra": {"contentType": "application/json"}}
    await api("POST /a", body=body, media=FORM, encoding=encoding).call(
        {
            "amount": 5,
            "metadata": {"order": "A&1"},
            "tags": ["a", "b"],
            "items": [{"n": 1}],
            "expand": ["x"],
            "extra": {"a": 1},
        }
    )
    assert server.last.headers["content-type"] == FORM
    assert server.last.form == [
        ("amount", "5"),
        ("metadata[order]", "A&1"),
        ("tags", "a"),
        ("tags", "b"),
        ("items[0][n]", "1"),
        ("expand[0]", "x"),
        ("extra", json.dumps({"a": 1}, separators=(",", ":"))),
    ]


async def test_multipart_and_plain_text(api, server):
    await api("POST /a", body=record(note=TEXT), media="multipart/form-data").call({"note": "é"})
    assert server.last.headers["content-type"].startswith("multipart/form-data; boundary=")
    assert 'name="note"\r\n\r\né\r\n' in server.last.body.decode()
    await api("POST /a", body=TEXT, media="text/plain").call({"requestBody": "é"})
    assert server.last.body.decode() == "é"


async def test_where_the_base_url_comes_from(api, server):
    await api(base_url=None, root={"servers": [{"url": f"{server.url}/v1/"}]}).call()
    await api(root={"servers": [{"url": "/v2"}]}).call()
    await api(base_url={"env": "SHOP"}, environ={"SHOP": f"{server.url}/v3\n"}).call()
    assert [request.target for request in server.requests] == ["/v1/orders", "/v2/orders", "/v3/orders"]
    with pytest.raises(ToolError, match="SHOP is not set"):
        await api(base_url={"env": "SHOP"}).call()


@pytest.mark.parametrize(
    "fields", [{"_method": "DELETE"}, {"to": {"id": "customer-1"}, "to[id]": "customer-2"}]
)
async def test_a_form_field_cannot_pass_for_another(api, server, fields):
    with pytest.raises(ToolError, match="something else"):
        await api("POST /a", body={"type": "object"}, media=FORM).call({"requestBody": fields})
    assert server.requests == []


async def test_a_subtype_may_close_an_open_parent(api, server):
    parts = [
        record(a=TEXT) | {"additionalProperties": True},
        record(b=TEXT) | {"additionalProperties": False},
    ]
    await api("POST /a", body={"allOf": parts}).call({"a": "1", "b": "2"})
    assert server.last.json == {"a": "1", "b": "2"}
