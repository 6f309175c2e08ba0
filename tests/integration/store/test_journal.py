"""Appending is idempotent, and leaves no gap or fork."""

import hashlib
import json
import random

import pytest

from playcall.authoring.folder import build_release
from playcall.core.errors import SetupError
from playcall.core.hash_chain import Envelope, body_digest
from playcall.core.journal import EventKind, JournalEvent, UnstoredEvents
from playcall.store import releases, tables
from playcall.store.journal import journal
from playcall.store.releases import start_of
from playcall.store.store import Store
from tests.support.engine import write_agent


@pytest.fixture
def release(tmp_path):
    return build_release(write_agent(tmp_path / "agent"))


@pytest.fixture
def events(release):
    started = JournalEvent(kind=EventKind.STARTED, actor="engine", at=1.0, body=start_of("c", release))
    return (
        started,
        *(JournalEvent(kind="noted", actor="engine", at=2.0 + n, body={"n": n}) for n in range(30)),
    )


def test_the_canonical_envelope_is_fixed():
    envelope = Envelope(conversation="c", sequence=1, previous="", kind="k", actor="é", time=5, digest="d")
    canonical = (
        '{"actor":"é","conversation":"c","digest":"d",'
        '"kind":"k","previous":"","sequence":1,"time":5,"version":1}'
    )
    assert envelope.hash == hashlib.sha256(canonical.encode()).hexdigest()


async def test_overlapping_appends_in_any_order_give_one_chain(store, events):
    chance, stored = random.Random(1), 0
    while stored < len(events):
        first, last = chance.randint(0, stored), chance.randint(0, stored + 4)
        await store.write(journal.append, "c", UnstoredEvents(stored=first, events=events[first:last]))
        stored = max(stored, min(last, len(events)) if last > first else 0)
        if stored:
            await store.write(
                journal.annotate,
                "c",
                JournalEvent(kind="aside", actor="a", at=9.0, body={}, answers=f"~{stored}"),
            )
    entries = await store.read(journal.entries, "c")
    assert [entry.read(dict)["n"] for entry in entries if entry.envelope.kind == "noted"] == list(range(30))
    assert [entry.envelope.sequence for entry in entries] == list(range(1, len(entries) + 1))
    assert [entry.envelope.previous for entry in entries] == [
        "",
        *(entry.envelope.hash for entry in entries[:-1]),
    ]
    assert all(entry.envelope.digest == body_digest(entry.salt, entry.body) for entry in entries)
    assert len({entry.salt for entry in entries}) == len(entries)


async def test_a_gap_or_a_fork_is_refused(store, events):
    await store.write(journal.append, "c", UnstoredEvents(events=events[:3]))
    for unstored in (
        UnstoredEvents(stored=5, events=events[5:]),
        UnstoredEvents(stored=2, events=events[7:]),
    ):
        with pytest.raises(journal.Disagreement):
            await store.write(journal.append, "c", unstored)
    assert len(await store.read(journal.entries, "c")) == 3


async def test_a_release_comes_back_whole(store, release):
    await store.write(releases.deploy, release, "author")
    loaded = await store.read(releases.load, await store.read(releases.current, "shop"))
    assert (loaded.model_dump(), loaded.files) == (release.model_dump(), release.files)


async def test_what_is_no_database_is_refused(tmp_path):
    (tmp_path / "text.db").write_text("not a database " * 100)
    for name, cause in [
        ("text.db", "not a database"),
        ("no/such.db", "Cannot open"),
    ]:
        with pytest.raises(SetupError, match=cause):
            async with Store.open(tmp_path / name, migrate=True):
                pass


async def test_a_release_is_stored_with_its_defaults(store, release):
    await store.write(releases.save, release)
    manifest = json.loads(await store.read(lambda tx: tx.execute(tables.releases.select()).one().manifest))
    assert "limits" not in release.agent.model_fields_set
    assert manifest["agent"]["limits"] == release.agent.limits.model_dump()
    assert (await store.read(releases.load, release.id)).model_dump() == release.model_dump()
