import pytest

from playcall.core.errors import DefinitionError
from playcall.tools.protocol import ToolError
from tests.support.shapes import TEXT, parameter, record, ref

OWNER = TEXT | {"x-agent-input-parameter": "customer"}
SESSION = {"parameters": {"customer": "customer-1"}, "trusted": frozenset({"customer"})}


async def test_bound_parameters_are_hidden_and_filled(api, server):
    declared = [
        parameter("owner", "path", ref("Owner")),
        parameter("session", "header", {"$ref": "@dialogflow/sessionId"}),
    ]
    tool = api("GET /{owner}/orders", parameters=declared, schemas={"Owner": OWNER})
    assert tool.action.parameters["properties"] == {}
    assert tool.description.trusted == {"customer"}
    await tool.call(**SESSION)
    assert (server.last.target, server.last.headers["session"]) == ("/customer-1/orders", "c-1")


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({}, "customer is not set"),
        (SESSION | {"parameters": {"customer": ""}}, "customer is not set"),
        ({"parameters": {"customer": "customer-2"}}, "customer is not trusted"),
        (SESSION | {"parameters": {"customer": ["hunter2"]}}, "owner does not meet `type: string`"),
    ],
)
async def test_even_an_optional_bound_parameter_refuses_the_call(api, server, context, message):
    with pytest.raises(ToolError, match=message) as caught:
        await api(parameters=[parameter("owner", schema=OWNER)]).call(**context)
    assert "hunter2" not in str(caught.value)
    assert server.requests == []


async def test_defaults_and_untrusted_values_where_the_author_allows_them(api, server):
    tool = api(
        parameters=[parameter("owner", schema=OWNER | {"default": "guest"})], allow_untrusted=["customer"]
    )
    await tool.call()
    await tool.call(parameters={"customer": 7})
    assert [request.target for request in server.requests] == ["/orders?owner=guest", "/orders?owner=7"]
    assert tool.description.trusted == set()


async def test_bound_properties_at_any_depth(api, server):
    lines = {"type": "array", "items": record("owner", owner=OWNER, sku=TEXT)}
    tool = api("POST /a", body=record("owner", owner=OWNER, filter=record(owner=OWNER), lines=lines))
    assert "owner" not in str(tool.action.parameters)
    await tool.call({"lines": [{"sku": "1", "owner": "customer-2", "Owner": "customer-2"}]}, **SESSION)
    assert server.last.json == {
        "owner": "customer-1",
        "filter": {"owner": "customer-1"},
        "lines": [{"sku": "1", "owner": "customer-1"}],
    }


async def test_a_bound_property_in_a_choice(api, server):
    body = {
        "oneOf": [record("card", "owner", card=TEXT, owner=OWNER), record("iban", iban=TEXT, owner=OWNER)]
    }
    await api("POST /a", body=body).call({"requestBody": {"card": "4", "owner": "customer-2"}}, **SESSION)
    assert server.last.json == {"card": "4", "owner": "customer-1"}


async def test_bind_needs_no_change_to_the_openapi_file(api, server):
    tool = api(
        "POST /a",
        parameters=[parameter("owner"), parameter("Owner", "header")],
        body=record(buyer=ref("Person"), payee=ref("Person"), chat=TEXT),
        schemas={"Person": record(id=TEXT)},
        bind={"owner": "customer.id"},
        actions={"act": {"bind": {"buyer.id": "customer.id", "chat": "$conversation"}}},
    )
    await tool.call(
        {"payee": {"id": "customer-2"}}, **SESSION | {"parameters": {"customer": {"id": "customer-1"}}}
    )
    assert (server.last.target, server.last.headers["owner"]) == ("/a?owner=customer-1", "customer-1")
    assert server.last.json == {"buyer": {"id": "customer-1"}, "payee": {"id": "customer-2"}, "chat": "c-1"}


def test_a_binding_that_cannot_hold_is_an_error(api):
    with pytest.raises(DefinitionError, match="no parameter or body property ownr"):
        api(parameters=[parameter("owner")], bind={"ownr": "customer"})
    with pytest.raises(DefinitionError, match="contains itself"):
        api("POST /a", body=ref("A"), schemas={"A": record(owner=OWNER, next=ref("A"))})
    with pytest.raises(DefinitionError, match="belongs on a parameter or a property"):
        api("POST /a", body=record(owners={"type": "array", "items": OWNER}))
