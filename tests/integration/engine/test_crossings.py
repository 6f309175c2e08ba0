"""Where two features meet: no write is repeated, slips past a guard, or is lost from sight."""

from playcall.engine.records.requests import Command
from playcall.store import pending_commands
from tests.support.engine import eventually
from tests.support.model import call

REFUND = call("createRefund", order_id="A-1", amount=20)


async def test_a_ticket_shows_what_the_bot_wrote_and_a_repeated_takeover_leaves_no_hold(engine):
    await engine.deploy()
    engine.model.answers(REFUND, "Paid.")
    await engine.send("refund A-1")
    case = await engine.playcall.desk.take_over(engine.id, id="again")
    assert [write.use.arguments["order_id"] for write in case.done] == ["A-1"]
    (command,) = await eventually(lambda: engine.entries("command.received"))
    await engine.store.write(pending_commands.place, engine.id, command.read(Command))
    assert await engine.store.read(pending_commands.find, engine.id) is None
