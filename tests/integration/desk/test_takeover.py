"""A takeover lets nothing more of the bot's through."""

import asyncio

import pytest

from playcall.core.journal import EventKind
from playcall.engine.records.requests import Command
from playcall.gateway.client import Playcall
from playcall.store import pending_commands
from playcall.store.store import Store
from tests.support.engine import eventually, said
from tests.support.model import Says, call
from tests.support.staff import TO_REFUND, supervisor

REFUND = Says("I'm refunding it.") + call("createRefund", order_id="A-1")


def slowly(engine, *first):
    """After the first answers, the model thinks until the event is set, and then wants to refund."""
    answers, go = list(first), asyncio.Event()

    async def script(asked):
        return answers.pop(0) if answers else await go.wait() and REFUND

    engine.model.script = script
    return go


@pytest.mark.parametrize("depth", [1, 3])
async def test_a_takeover_stops_a_slow_model_call(engine, depth):
    await engine.deploy()
    slowly(engine, *TO_REFUND[: depth - 1])
    sending = asyncio.create_task(engine.send("refund A-1"))
    await eventually(lambda: len(engine.model.asked) == depth)
    supervisor1 = supervisor(engine)
    ticket = await supervisor1.take_over(engine.id, "Looks like fraud.")
    await engine.model.hung_up.wait()
    reply = await sending
    assert (said(reply), reply.owner, engine.shop.refunds) == ([], "person", [])
    assert (ticket.cause, ticket.holder, ticket.reason) == ("takeover", "supervisor1", "Looks like fraud.")
    assert (len(ticket.stack), ticket.unanswered) == (depth, True)
    assert [event["outcome"]["state"] for event in await engine.events(EventKind.RETURNED)] == [
        "PENDING"
    ] * depth

    await supervisor1.reply(ticket.id, "Is this your order?")
    await supervisor1.hand_back(ticket.id, "It is theirs.")
    engine.model.answers("Carrying on.")
    reply = await engine.send("well?")
    assert (said(reply), len(reply.playbooks)) == (["Carrying on."], depth)
    assert "It is theirs." in engine.model.asked[-1]


@pytest.mark.sqlite
async def test_without_the_live_event_the_late_answer_is_dropped_and_logged(engine):
    await engine.deploy()
    go = slowly(engine, *TO_REFUND)
    sending = asyncio.create_task(engine.send("refund A-1"))
    await eventually(lambda: len(engine.model.asked) == 3)
    # Another store object is another process, as far as live events go.
    async with (
        Store.open(engine.database) as store,
        Playcall.over(engine.temporal, store, engine.tuning) as other,
    ):
        taking = asyncio.create_task(other.desk.take_over(engine.id))
        await eventually(lambda: store.read(pending_commands.find, engine.id))
        go.set()
        await taking
    assert (said(await sending), engine.shop.refunds) == ([], [])
    assert "I'm refunding it." in str(await engine.events(EventKind.DROPPED))
    assert await engine.texts() == [("customer", "refund A-1")]


async def test_between_two_calls_of_one_answer_the_first_ends_and_the_second_never_starts(engine):
    await engine.deploy()
    go = asyncio.Event()
    engine.shop.on_refund = lambda body: go.wait()
    engine.model.answers(REFUND + call("createRefund", order_id="A-2"), "A-1 is refunded.")
    sending = asyncio.create_task(engine.send("refund both"))
    await eventually(lambda: engine.shop.refunds)
    taking = asyncio.create_task(supervisor(engine).take_over(engine.id))
    await eventually(lambda: engine.store.read(pending_commands.find, engine.id))
    go.set()
    ticket = await taking
    assert (said(await sending), ticket.unknown) == ([], ())
    (dropped,) = await engine.events(EventKind.DROPPED)
    assert [each["arguments"] for each in dropped["calls"]] == [{"order_id": "A-2"}]

    await supervisor(engine).hand_back(ticket.id)
    await eventually(lambda: len(engine.model.asked) == 2)
    assert "which the customer never got" in engine.model.asked[-1]
    assert [body for _, body in engine.shop.refunds] == [{"order_id": "A-1"}]


async def test_a_ticket_shows_what_the_bot_wrote_and_a_repeated_takeover_leaves_no_pending_command(engine):
    await engine.deploy()
    engine.model.answers(REFUND, "Paid.")
    await engine.send("refund A-1")
    case = await engine.playcall.desk.take_over(engine.id, id="again")
    assert [write.use.arguments["order_id"] for write in case.done] == ["A-1"]
    (command,) = await eventually(lambda: engine.entries("command.received"))
    await engine.store.write(pending_commands.place, engine.id, command.read(Command))
    assert await engine.store.read(pending_commands.find, engine.id) is None
