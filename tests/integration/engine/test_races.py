"""Requests that race through two gateways."""

import asyncio

import msgspec
import pytest

from playcall.core.journal import EventKind
from playcall.engine.records.requests import Command, Turn
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Dispatcher
from playcall.store import pending_commands
from playcall.store.releases import start_of
from tests.support.engine import eventually, said
from tests.support.model import call, finish
from tests.support.staff import supervisor


@pytest.fixture
async def other(engine):
    async with Playcall.over(engine.temporal, engine.store, engine.tuning) as playcall:
        yield playcall


async def test_a_pending_command_stored_after_it_was_applied_blocks_nothing(engine):
    await engine.deploy()
    await engine.send("hello")
    supervisor1 = supervisor(engine)
    ticket = await supervisor1.take_over(engine.id)
    (command,) = await engine.events(EventKind.COMMAND)
    await engine.store.write(pending_commands.place, engine.id, msgspec.convert(command, Command))
    await supervisor1.hand_back(ticket.id)
    assert await engine.store.read(pending_commands.find, engine.id) is None
    engine.model.answers(call("createRefund", order_id="A-1"), "Refunded.")
    assert said(await engine.send("refund A-1")) == ["Refunded."]


async def test_a_turn_that_waits_behind_a_close_is_answered_along_with_it(engine, other):
    await engine.deploy()
    paid = asyncio.Event()

    async def pay(body):
        return {"paid": await paid.wait()}

    async def accepted():
        events = (event for run in await engine.runs() for event in run.events)
        return sum(e.HasField("workflow_execution_update_accepted_event_attributes") for e in events)

    engine.model.answers("Hello.", call("createRefund", order_id="A-1"))
    engine.shop.on_refund = pay
    await engine.send("hello")
    refunding = asyncio.create_task(engine.send("refund A-1"))
    await eventually(lambda: engine.shop.refunds)
    before = await accepted()
    late = asyncio.create_task(other.send(engine.id, "and thanks", id="late"))
    closing = asyncio.create_task(other.operations.close(engine.id))
    while await accepted() < before + 2:
        assert not late.done() and not closing.done()
    paid.set()
    await asyncio.gather(refunding, closing)

    assert (await late).owner == "nobody"
    # A gateway that saw the end without this reply would refuse a turn that the journal then has.
    with_the_end = [payload for payload in await engine.payloads() if EventKind.ENDED.encode() in payload]
    assert with_the_end and all(b'"answers":"late"' in payload for payload in with_the_end)


async def test_a_first_turn_gets_its_reply_though_its_twin_has_ended_the_conversation(engine):
    release = await engine.deploy()
    engine.model.answers(finish())
    replies = []

    async def slowly(known):
        replies.append(await engine.send("bye", id="only"))
        await engine.temporal.get_workflow_handle(f"playcall/{engine.id}").result()
        return start_of(engine.id, release)

    slow = Dispatcher(engine.temporal, engine.store, engine.tuning)
    assert [await slow.turn(engine.id, Turn(id="only", text="bye"), slowly)] == replies
