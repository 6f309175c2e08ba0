"""Conversations gain a new engine version once every process that lacks it has gone, and not before."""

import asyncio
import time

import pytest
from sqlalchemy import delete, insert, select, update

from playcall.core.errors import SetupError, Unavailable
from playcall.core.journal import EventKind
from playcall.engine import versions
from playcall.engine.versions import LATEST, Version
from playcall.store import engine_version
from playcall.store.tables import conversations
from playcall.store.tables import engine_versions as table
from tests.support.engine import eventually, said
from tests.support.model import call

RINGING = "Ring\a ring."
"""The first version lets the control character through, and later ones remove it."""


async def announce(engine):
    async with engine_version.announcing(engine.store):
        return engine.store.engine_version


@pytest.fixture
async def old_worker_leaves(engine, monkeypatch):
    """An old worker is still running. Gives the function that lets its lease run out."""
    await engine.store.write(lambda tx: tx.execute(delete(table)))
    await engine.store.write(
        lambda tx: tx.execute(insert(table), {"version": 1, "needed_until": time.time() + 600})
    )
    assert await announce(engine) == Version.FIRST

    async def leave():
        await engine.store.write(
            lambda tx: tx.execute(update(table).where(table.c.version == 1).values(needed_until=0))
        )
        assert await announce(engine) == Version.FIRST, (
            "a process that has just started waits for the others to call"
        )
        monkeypatch.setattr(engine_version, "LEASE", 0)
        assert await announce(engine) == LATEST

    return leave


async def test_an_open_conversation_gains_it_at_its_next_turn(engine, old_worker_leaves, redeploy, replays):
    await engine.deploy()
    engine.model.script = lambda asked: f"{RINGING} {len(asked.messages)}"
    assert said(await engine.send("one")) == [f"{RINGING} 2"]
    assert await engine.events(EventKind.UPGRADED) == []

    await old_worker_leaves()
    assert said(await engine.send("two")) == ["Ring ring. 4"]
    await redeploy()
    assert said(await engine.send("three")) == ["Ring ring. 6"]
    assert [body["version"] for body in await engine.events(EventKind.UPGRADED)] == [LATEST]
    await replays()


async def test_a_follow_up_gains_it_and_runs_its_handlers_once(engine, old_worker_leaves, replays):
    handlers = [{"trigger": "before_model", "say": "Checking."}]
    await engine.deploy(
        {"playbooks/steering.yaml": {"follow_ups": {"later": {"after": "1s"}}, "handlers": handlers}}
    )

    async def script(asked):
        if "[Event: later]" in asked:
            return RINGING
        if "Scheduled." not in asked:
            return call("schedule_later")
        await old_worker_leaves()
        return "Later."

    engine.model.script = script
    await engine.send("one")
    await engine.until_said("Ring ring.")
    assert [text for _, text in await engine.texts()][-3:] == ["Later.", "Checking.", "Ring ring."]
    await replays()


async def test_a_build_that_lacks_the_version_in_use_does_not_start(engine, monkeypatch):
    monkeypatch.setattr(versions, "LATEST", Version.FIRST)
    await engine.deploy(worker=False)
    with pytest.raises(SetupError, match=f"engine version {LATEST:d}.*Upgrade Playcall"):
        await engine.start_worker()
    with pytest.raises(Unavailable, match="Upgrade Playcall"):
        await engine.playcall.check_ready()


async def test_an_old_worker_that_wakes_up_leaves_newer_conversations_alone(engine, monkeypatch, counted):
    await engine.deploy()
    await engine.send("one")
    failures = counted("engine_failures", where="workflow_task")
    with monkeypatch.context() as old:
        old.setattr(versions, "LATEST", Version.FIRST)
        old.setattr(engine_version, "INTERVAL", 600)
        turn = asyncio.create_task(engine.send("two"))
        await asyncio.wait([turn], timeout=1)
        assert (turn.done() and turn.exception() is None, len(engine.model.asked)) == (False, 1)
        await eventually(failures)
    assert said(await turn) == ["You said: two"]


async def test_a_worker_holds_newer_versions_back_for_its_rollback_window(engine):
    await engine.deploy(worker=False)
    await engine.start_worker(rollback_window=600)
    await announce(engine)  # A gateway's shorter lease does not replace it.
    assert await engine.store.read(lambda tx: tx.scalar(select(table.c.needed_until))) > time.time() + 600


async def test_events_that_the_first_release_stores_are_no_disagreement(engine):
    await engine.deploy()
    await engine.send("one")
    await engine.entries()
    before = await engine.store.read(lambda tx: tx.scalar(select(conversations.c.last_event)))
    await engine.send("two")
    await engine.entries()
    await engine.store.write(lambda tx: tx.execute(update(conversations).values(last_event=before)))
    assert said(await engine.send("three")) == ["You said: three"]
