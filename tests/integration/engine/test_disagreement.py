"""When the store and Temporal have different pasts, the bot makes no write and a person gets the case."""

import sqlite3
import time
from contextlib import closing

import pytest

from playcall.core.errors import Ended
from playcall.core.journal import JournalEvent, UnstoredEvents
from playcall.store.journal import journal
from tests.support.engine import eventually, running_engine
from tests.support.model import call

REFUND = call("createRefund", order_id="A-1")


@pytest.fixture
async def engine(temporal, tmp_path):
    async with running_engine(temporal, tmp_path, database=tmp_path / "copied.db") as engine:
        yield engine


def copy(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


async def given_up(engine):
    (ticket,) = await eventually(engine.playcall.desk.tickets)
    assert "disagree" in (await engine.playcall.desk.ticket(ticket.id)).reason
    assert engine.shop.refunds == []


@pytest.mark.parametrize("turns_in_backup", [0, 1])
async def test_a_store_that_is_behind(engine, tmp_path, turns_in_backup):
    await engine.deploy()
    for number in range(3):
        if number == turns_in_backup:
            copy(engine.database, tmp_path / "backup.db")
        await engine.send(f"m{number}")
        await engine.entries()
    copy(tmp_path / "backup.db", engine.database)
    engine.model.script = lambda asked: REFUND
    with pytest.raises(Ended):
        await engine.send("refund A-1")
    await given_up(engine)


async def get_ahead(engine):
    """Give the store journal events that the workflow knows nothing of, as if Temporal had been restored."""
    stored = len([entry for entry in await engine.entries() if entry.number])
    later = tuple(JournalEvent(kind="later", actor="engine", at=time.time(), body={}) for _ in range(9))
    await engine.store.write(journal.append, engine.id, UnstoredEvents(stored=stored, events=later))


async def test_a_store_that_is_ahead(engine):
    await engine.deploy()
    await engine.send("hello")
    await get_ahead(engine)
    engine.model.script = lambda asked: REFUND
    with pytest.raises(Ended):
        await engine.send("refund A-1")
    await given_up(engine)


async def test_a_write_that_no_gateway_asked_for_is_stopped_too(engine):
    await engine.deploy({"playbooks/steering.yaml": {"follow_ups": {"later": {"after": "10ms"}}}})

    async def script(asked):
        if "[Event: later]" in asked.last:
            await eventually(lambda: engine.store.read(journal.entries, engine.id))
            await get_ahead(engine)
            return REFUND
        return "Later." if asked.after_call else call("schedule_later")

    engine.model.script = script
    await engine.send("hello")
    await given_up(engine)
