"""What only PostgreSQL can get wrong: connections, contention, its types, and events between processes."""

import asyncio
import base64
import threading

import psycopg
import pytest
from sqlalchemy import func, select, text

from playcall.cli.serving import listen
from playcall.core.errors import BadInput, SetupError, Unavailable
from playcall.store import blobs
from playcall.store.desk import people, tickets
from playcall.store.journal import journal
from playcall.store.keyring import KEYS, generate_key
from playcall.store.live import LiveEvent
from playcall.store.store import Store
from tests.support.engine import eventually


@pytest.fixture
async def pair(postgres):
    url, environ = await postgres.database(), {KEYS: generate_key()}
    async with Store.open(url, environ, migrate=True) as one, Store.open(url, environ, migrate=True) as other:
        yield one, other, url


def token(text):
    return LiveEvent(type="token", turn="t", data={"text": text})


async def test_a_bad_url_gets_its_cause_and_never_the_password(postgres):
    with listen() as unused:
        closed = unused.getsockname()[1]
    here = f"127.0.0.1:{postgres.port}"
    for url, cause in [
        (f"postgresql://playcall:hunter2@127.0.0.1:{closed}/x", "refused"),
        (f"postgres://playcall:hunter2@{here}/postgres", "password authentication failed"),
        (f"postgresql://playcall@{here}/postgres?password=hunter2", "password authentication failed"),
        (postgres.url("missing"), '"missing" does not exist'),
        (postgres.url() + "?sslmod=require", "sslmod"),
        (f"postgresql://playcall:a@hunter2@{here}/x", "%40"),
        ("postgresql://playcall:hunter2/x", "such as postgresql://"),
        (f"mysql://playcall:hunter2@{here}/x", "such as postgresql://"),
    ]:
        with pytest.raises(SetupError, match=cause) as raised:
            async with Store.open(url, migrate=True):
                pass
        assert "hunter2" not in str(raised.value) and postgres.password not in str(raised.value)


async def test_a_database_that_cannot_hold_every_name_is_refused(postgres):
    await postgres.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(SetupError, match="UTF8"):
        async with Store.open(postgres.url("latin"), migrate=True):
            pass


async def test_work_waits_through_a_crash_and_events_flow_again(postgres, pair):
    one, other, _ = pair
    (before,) = await one.write(blobs.put, "", [b"before"])
    with other.live.subscribe("c") as events:
        await postgres.stop(crash=True)
        try:
            other.patience = 0
            with pytest.raises(Unavailable):
                await other.read(blobs.get, "", before)
            writing = asyncio.create_task(one.write(blobs.put, "", [b"during"]))
        finally:
            await postgres.start()
        (during,) = await writing
        assert [await one.read(blobs.get, "", name) for name in (before, during)] == [b"before", b"during"]
        await eventually(lambda: one.live.publish("c", token("again")) or not events.empty())


async def test_the_loser_of_a_deadlock_runs_again(pair):
    one, other, _ = pair
    both, runs = threading.Barrier(2), []

    def lock(tx, first, second):
        runs.append(first)
        tx.execute(text(f"SET LOCAL deadlock_timeout = 10; SELECT pg_advisory_xact_lock({first})"))
        if runs.count(first) == 1:
            both.wait(30)
        tx.execute(select(func.pg_advisory_xact_lock(second)))
        return first

    assert await asyncio.gather(one.write(lock, 1, 2), other.write(lock, 2, 1)) == [1, 2]
    assert len(runs) >= 3


async def test_a_read_sees_one_instant(store):
    loop = asyncio.get_running_loop()

    def twice(tx):
        first = people.everyone(tx)
        asyncio.run_coroutine_threadsafe(store.write(people.set_limit, "agent-1", 1), loop).result(30)
        return first, people.everyone(tx)

    assert await store.read(twice) == ([], [])
    assert len(await store.read(people.everyone)) == 1


async def test_odd_values_are_the_callers_fault_or_find_nothing(pair):
    store, _, _ = pair
    assert await store.read(journal.entries, "c", after=2**40, limit=2**40) == []
    with pytest.raises(BadInput, match="NUL"):
        await store.read(tickets.get, "a\0b")
    with pytest.raises(BadInput, match="too large"):
        await store.read(journal.entries, "c", limit=2**70)


async def test_events_cross_in_order_once_whatever_their_size(pair):
    one, other, _ = pair
    sent = [token("early"), token("é\0" * 20_000), token("a" * 50_000), *(token("same") for _ in range(500))]
    with one.live.subscribe("c") as own, other.live.subscribe("c") as events:
        for event in sent:
            one.live.publish("c", event)
        assert [await events.get() for _ in sent] == sent
        other.live.publish("c", token("last"))
        assert [await own.get() for _ in range(len(sent) + 1)] == [*sent, token("last")]


async def test_only_wanted_events_reach_the_server_and_with_a_key_unreadably(pair):
    one, other, url = pair
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as wire:
        await wire.execute("LISTEN playcall")
        heard = []
        with other.live.listen("nobody", heard.append), other.live.subscribe("c") as events:
            one.live.publish("nobody", token("x" * 50_000))
            one.live.publish("nobody", LiveEvent(type="hold"))
            one.live.publish("c", token("my secret"))
            assert await events.get() == token("my secret")
        assert heard == [LiveEvent(type="hold")]
        await wire.execute("NOTIFY playcall, 'end'")
        seen = b""
        async for notice in wire.notifies():
            if notice.payload == "end":
                break
            seen += base64.b64decode(notice.payload.split()[2])
    assert 0 < len(seen) < 2000 and b"secret" not in seen


async def test_an_event_leaves_before_its_process_closes_the_store(pair):
    one, _, url = pair
    with one.live.subscribe("~news") as events:
        async with Store.open(url, one.environ, migrate=True) as brief:
            brief.live.publish("~news", LiveEvent(type="deployed"))
        assert (await events.get()).type == "deployed"
