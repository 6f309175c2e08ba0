import pytest

from playcall.playbooks.definitions.webhook import Webhook
from playcall.playbooks.flows.webhooks import error_events, webhook_action
from playcall.tools.protocol import CallContext, ToolError, Uncertain
from playcall.tools.webhook import WebhookRunner
from tests.support.clock import TIMEOUT, timing_out
from tests.support.talk import Talk

CONTEXT = CallContext(conversation="c1", key="k1", parameters={"amount": 20})


async def call(arguments=None, environ=None, **definition):
    webhook = Webhook.model_validate(definition)
    runner = WebhookRunner(webhook, environ or {})
    try:
        return await runner.call(webhook_action("pay", webhook), arguments or {}, CONTEXT)
    finally:
        await runner.aclose()


async def test_googles_own_types_read_the_standard_request(tmp_path, server):
    types = pytest.importorskip("google.cloud.dialogflowcx_v3.types")
    agent = """
    --- intents/pay
    phrases: ["pay [5](amount)"]
    parameters: {amount: sys.number}
    --- webhooks/pay
    url: {env: URL}
    --- flows/main
    routes: [{intent: pay, page: pay}]
    pages:
      pay: {entry: {webhook: pay, tag: charge}, form: {amount: {entity: sys.number}}}
    """
    talk = Talk(tmp_path, agent, tools=[{}])
    await talk.say("pay twenty")
    await call(talk.calls[0].arguments, url=f"{server.url}/hook/?v=2")
    request = types.WebhookRequest.from_json(server.last.body)
    assert (server.last.target, server.last.headers["idempotency-key"]) == ("/hook/?v=2", "k1")
    assert (request.text, request.fulfillment_info.tag) == ("pay twenty", "charge")
    assert request.intent_info.parameters["amount"].original_value == "twenty"
    assert request.page_info.form_info.parameter_info[0].just_collected
    assert dict(request.session_info.parameters) == {"amount": 20}
    assert request.session_info.session.endswith("/sessions/c1")


FLEXIBLE = """
--- webhooks/orders
url: {env: URL}
read_only: true
flexible:
  method: PUT
  path: /orders/$session.params.id?q=$session.params.id
  body: {n: $session.params.n}
  set: {status: $.order.status, $flow.skus: "$.items[*].sku"}
--- flows/main
routes: [{webhook: orders, say: "$session.params.status: $flow.skus"}]
events: {webhook.error: {say: Cannot}}
"""


async def test_a_flexible_webhook_escapes_values_and_maps_its_answer(tmp_path, server):
    talk = Talk(tmp_path, FLEXIBLE, tools=[{"order": {"status": "sent"}, "items": [{"sku": 1}, {"sku": 2}]}])
    assert await talk.say("hello", parameters={"id": "A/1 #2&x=?", "n": 2}) == ["sent: 1, 2"]
    await call(talk.calls[0].arguments, url=f"{server.url}/v1/", flexible={"method": "PUT"})
    escaped = "A%2F1%20%232%26x%3D%3F"
    assert (server.last.method, server.last.target) == ("PUT", f"/v1/orders/{escaped}?q={escaped}")
    assert server.last.json == {"n": 2}


@pytest.mark.parametrize("value", [None, "", "..", "../admin"])
async def test_a_value_cannot_change_the_path(tmp_path, value):
    talk = Talk(tmp_path, FLEXIBLE)
    assert await talk.say("hello", parameters={"id": value}) == ["Cannot"]


async def test_a_secret_is_sent_and_never_comes_back(server):
    server.answer(200, {"payload": {"echo": "s3cret-key"}})
    output = await call(environ={"KEY": "s3cret-key"}, url=server.url, auth={"api_key": {"env": "KEY"}})
    assert server.last.headers["x-api-key"] == "s3cret-key"
    assert output == {"payload": {"echo": "[secret]"}}


@pytest.mark.parametrize("body", [b"<html>", b'"' + b"x" * 70_000 + b'"'], ids=["html", "long"])
@pytest.mark.parametrize("read_only", [True, False])
async def test_an_unreadable_answer_leaves_a_write_unknown(server, body, read_only):
    server.answer(200, body)
    with pytest.raises(ToolError) as raised:
        await call(url=server.url, read_only=read_only)
    assert isinstance(raised.value, Uncertain) is not read_only


@pytest.mark.parametrize(("status", "event"), [(403, "rejected"), (503, "unavailable"), (None, "timeout")])
async def test_failures_have_dialogflows_events(server, status, event):
    server.answer(status) if status else server.then("hang")
    calling = call(url=server.url, timeout=TIMEOUT)
    with pytest.raises(ToolError) as raised:
        await (calling if status else timing_out(calling, once=lambda: server.requests))
    assert error_events(str(raised.value)) == [f"webhook.error.{event}", "webhook.error"]
