"""Reads are retried. A write is sent once, unless it cannot have been sent or the API honours its key."""

import asyncio
import socket

import pytest
from starlette.responses import JSONResponse, Response

from playcall.core.errors import Conflict
from playcall.core.journal import EventKind
from playcall.engine.records.requests import ClientResult
from playcall.store import blobs
from tests.support.clock import TIMEOUT, timing_out
from tests.support.engine import eventually, said
from tests.support.model import call

REFUND = call("createRefund", order_id="A-1")
IDEMPOTENT = {"tools/orders.yaml": {"idempotent": True}}


def in_turn(*answers):
    remaining = list(answers)
    return lambda _: remaining.pop(0)


async def test_an_error_is_shown_to_the_model_which_may_recover(engine):
    await engine.deploy()
    engine.shop.on_order = lambda order: Response(status_code=404)
    engine.model.answers(call("getOrder", id="nope"), "I can't find that order.")
    assert said(await engine.send("where is nope?")) == ["I can't find that order."]
    assert engine.model.asked[1].last.lower().startswith("404 not found")
    assert len(engine.shop.reads) == 1


async def test_a_read_is_retried_and_each_attempt_recorded(engine):
    await engine.deploy()
    engine.shop.on_order = in_turn(Response(status_code=500), {"item": "kettle"})
    engine.model.answers(call("getOrder", id="A-1"), "A kettle.")
    await engine.send("what is A-1?")
    (answered,) = await engine.events(EventKind.TOOL_ANSWERED)
    assert answered["result"]["output"] == {"item": "kettle"}
    assert [failure[:3] for failure in answered["result"]["retried"]] == ["500"]


async def test_parallel_calls_are_answered_in_order(engine):
    await engine.deploy({"tools/orders.yaml": {"timeout": 60}})
    engine.model.answers(call("getOrder", id="A-1") + call("getOrder", id="A-2"), "Both.")
    await engine.send("A-1 and A-2")
    asked, *results = engine.model.asked[1].messages[-3:]
    assert [result["tool_call_id"] for result in results] == [item["id"] for item in asked["tool_calls"]]
    assert ["A-1" in results[0]["content"], "A-2" in results[1]["content"]] == [True, True]


async def test_a_huge_result_is_cut_for_the_model_and_kept_in_the_store(engine):
    await engine.deploy()
    engine.shop.on_order = lambda order: {"rows": ["x" * 1000] * 3000}
    engine.model.answers(call("getOrder", id="A-1"), "That is a lot.")
    assert said(await engine.send("everything")) == ["That is a lot."]
    assert "[cut: 32,000 of" in engine.model.asked[1].last
    assert len(engine.shop.reads) == 1
    (answered,) = await engine.events(EventKind.TOOL_ANSWERED)
    assert len(await engine.store.read(blobs.get, engine.id, answered["result"]["whole"])) > 900_000


async def test_the_decision_to_write_is_in_the_journal_before_the_write_is_sent(engine):
    await engine.deploy()

    async def refund(body):
        return {"journalled": [event["key"] for event in await engine.events(EventKind.TOOL_CALLED)]}

    engine.shop.on_refund = refund
    engine.model.answers(REFUND, "Done.")
    await engine.send("refund A-1")
    assert engine.model.asked[1].result == {"journalled": [engine.shop.refunds[0][0]]}


async def check_sent_once_and_escalated(engine):
    engine.model.script = lambda asked: REFUND
    reply = await engine.send("refund A-1")
    assert (reply.state, len(engine.shop.refunds), len(engine.model.asked)) == ("ESCALATED", 1, 1)
    (escalation,) = await engine.events(EventKind.ESCALATED)
    assert "createRefund is unknown" in escalation["reason"]
    assert escalation["unknown"][0]["key"] == engine.shop.refunds[0][0]


async def test_a_write_that_meets_a_server_error_is_never_repeated_and_escalates(engine):
    await engine.deploy()
    engine.shop.on_refund = lambda body: Response(status_code=502)
    await check_sent_once_and_escalated(engine)


async def test_a_write_that_times_out_is_never_repeated_and_escalates(engine):
    await engine.deploy({"tools/orders.yaml": {"timeout": TIMEOUT}})
    over = asyncio.Event()
    engine.shop.on_refund = lambda body: over.wait()
    await timing_out(check_sent_once_and_escalated(engine), once=lambda: engine.shop.refunds)
    over.set()


@pytest.mark.parametrize(("changes", "state", "sent"), [({}, "ESCALATED", 1), (IDEMPOTENT, "PENDING", 2)])
async def test_a_connection_dropped_after_the_write_is_retried_only_with_a_key(engine, changes, state, sent):
    keys = []

    async def serve(reader, writer):
        request = await reader.readuntil(b"}")
        keys.extend(line for line in request.lower().splitlines() if line.startswith(b"idempotency-key"))
        if len(keys) > 1:
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        engine.environ["SHOP_URL"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await engine.deploy(changes)
        engine.model.answers(REFUND, "Done.")
        assert (await engine.send("refund A-1")).state == state
    assert (len(keys), len(set(keys))) == (sent, 1)


async def test_a_refusal_after_a_lost_answer_does_not_pass_for_a_clean_failure(engine):
    await engine.deploy(IDEMPOTENT)
    busy = JSONResponse({"error": "that key is in use"}, 409)
    engine.shop.on_refund = in_turn(Response(status_code=504), busy, busy, busy)
    engine.model.answers(REFUND)
    assert (await engine.send("refund A-1")).state == "ESCALATED"


async def test_a_write_that_cannot_have_been_sent_is_retried_and_then_is_a_plain_error(engine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        engine.environ["SHOP_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        await engine.deploy()
        engine.model.answers(REFUND, "The shop is down; nothing was refunded.")
        assert (await engine.send("refund A-1")).state == "PENDING"
    (answered,) = await engine.events(EventKind.TOOL_ANSWERED)
    assert (answered["result"]["status"], len(answered["result"]["retried"])) == ("error", 3)


async def test_a_model_that_nobody_chose_writes_only_to_loopback(engine):
    python = 'def pay(order_id: str) -> str:\n    """Pay."""\n    raise SystemError("must not run")\n'
    steps = {"steps": "- ${TOOL: orders} or ${TOOL: bank}"}
    changes = {
        "tools/bank.yaml": {"python": "bank.py"},
        "tools/bank.py": python,
        "playbooks/steering.yaml": steps,
    }
    await engine.deploy(changes, worker=False)
    await engine.start_worker(model_chosen=False)
    engine.model.answers(REFUND, call("pay", order_id="A-1"), "Only the first worked.")
    assert (await engine.send("go")).state == "PENDING"
    assert len(engine.shop.refunds) == 1
    assert "--model" in engine.model.asked[2].last


async def test_a_customers_credential_reaches_the_api_and_nothing_else(engine):
    secret = "tok-4f9a8b7c6d5e"
    await engine.deploy({"tools/orders.yaml": {"auth": {"bearer": {"secret": "session"}}}})
    engine.shop.on_order = lambda order: {"echo": engine.shop.reads[-1].headers["authorization"]}
    engine.model.answers(call("getOrder", id="A-1"), "Found it.")
    await engine.send("my order", secrets={"session": secret})
    assert engine.shop.reads[0].headers["authorization"] == f"Bearer {secret}"
    assert secret not in str(await engine.events())
    assert not any(secret in asked for asked in engine.model.asked)
    kept = b"".join(await engine.payloads())
    assert (b"my order" in kept, secret.encode() in kept) == (True, False)


def client_tool(**settings):
    function = {"input": {"type": "object", "properties": {"precise": {"type": "boolean"}}}}
    return {
        "tools/locate.yaml": {"description": "Where the customer is.", "function": function, **settings},
        "playbooks/steering.yaml": {"steps": "- Use ${TOOL: locate}."},
    }


async def test_the_client_runs_a_function_tool_and_text_sent_meanwhile_is_kept(engine):
    await engine.deploy(client_tool())
    engine.model.answers(call("locate", precise=True), "You are in Oslo, and I'll hurry.")
    asked = (await engine.send("where am I?")).tool_call
    assert (asked.action, asked.input) == ("locate", {"precise": True})
    assert (await engine.playcall.conversation(engine.id)).tool_call == asked
    assert (await engine.send("hurry up")).tool_call == asked
    with pytest.raises(Conflict, match="No such function call"):
        await engine.send(tool_result=ClientResult(id="another", output="Rome"))

    reply = await engine.send(tool_result=ClientResult(id=asked.id, output={"city": "Oslo"}))
    assert (said(reply), reply.tool_call) == (["You are in Oslo, and I'll hurry."], None)
    assert [m["content"] for m in engine.model.asked[1].messages[-2:]] == ['{"city":"Oslo"}', "hurry up"]


@pytest.mark.parametrize(("read_only", "state"), [(True, "PENDING"), (False, "ESCALATED")])
async def test_a_function_call_times_out(engine, read_only, state):
    limits = {"agent.yaml": {"limits": {"client_tool_timeout": "200ms"}}}
    await engine.deploy(client_tool(read_only=read_only) | limits)
    engine.model.answers(call("locate"), "I could not find out.")
    await engine.send("where am I?")
    (line,) = await eventually(lambda: engine.playcall.messages(engine.id, after=2))
    found = await engine.playcall.conversation(engine.id)
    assert (line.unasked, found.state, found.tool_call) == (True, state, None)


async def test_a_fallback_makes_a_data_stores_answer_reach_the_customer_unchanged(engine):
    await engine.deploy(
        {
            "tools/faq.yaml": {"documents": "../knowledge"},
            "knowledge/faq.csv": "question,answer\nHow long do refunds take?,Five working days.\n",
            "playbooks/steering.yaml": {"steps": "- Use ${TOOL: faq}."},
        }
    )
    engine.model.answers(
        call("faq", query="zebra", fallback="I don't know."),
        call("faq", query="zebra"),
        "Zebras are welcome [1].",
        call("faq", query="How long do refunds take?", fallback="I don't know."),
        call("faq", query="How long do refunds take?"),
        "About a week [1][2].",
    )
    texts = [said(await engine.send(text)) for text in ("zebra?", "zebra?", "refunds?", "refunds?")]
    assert texts == [
        ["I don't know."],
        ["Zebras are welcome."],
        ["Five working days."],
        ["About a week [1]."],
    ]
