"""Erasure in the store."""

import random
import time

import pytest

from playcall.audit import inspection
from playcall.audit.bundle import verify_bundle
from playcall.audit.verifying import verify_store
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.engine.records.effects import ToolResult
from playcall.engine.records.requests import Command
from playcall.store import blobs, pending_commands, vault
from playcall.store.privacy import erasure
from playcall.store.writes import ledger
from tests.support.journals import CARD, Writer, on_disk, release_with
from tests.unit.privacy.test_encryption import CALL, fill


@pytest.fixture
async def erased(store, tmp_path):
    await fill(store, tmp_path)
    writer = Writer(store)
    writer.count = 3
    await writer.end()
    await store.write(erasure.erase, "c1", "admin-1", "case 7")
    return writer


async def test_the_bytes_are_gone_and_the_chain_verifies_and_shows_it(store, erased, tmp_path):
    assert await store.scrub()
    assert b"walrus" not in on_disk(tmp_path) and CARD.encode() not in on_disk(tmp_path)
    *gone, last = await erased.entries()
    assert {(entry.body, entry.salt) for entry in gone} == {(None, None)}
    assert (last.envelope.kind, last.envelope.actor, last.read(object)) == (
        "conversation.erased",
        "admin-1",
        {"reason": "case 7"},
    )
    for report in (await verify_store(store), verify_bundle(await inspection.export(store, "c1", "admin-1"))):
        assert (report.faults, report.erased) == ([], 1)


async def test_what_comes_late_brings_nothing_back(store, erased, tmp_path):
    await erased.add(("turn.received", {"text": "walrus"}))
    await store.write(blobs.put, "c1", [b"walrus"])
    await store.write(vault.put_secrets, "c1", {"token": "walrus"})
    await store.write(
        pending_commands.place,
        "c1",
        Command(id="i", actor="admin-1", name="close", arguments={"reason": "walrus"}),
    )
    await store.write(ledger.settle, CALL, 1, ToolResult(output="walrus"))
    assert (await store.write(ledger.begin, CALL, 2)).status == "error"
    await store.write(erasure.erase, "c1", "admin-2", "again")
    await store.scrub()
    assert b"walrus" not in on_disk(tmp_path)
    assert [entry.envelope.kind for entry in await erased.entries()][-2:] == [
        "conversation.erased",
        "turn.received",
    ]
    assert (await verify_store(store)).intact


async def test_no_copy_stays_where_rows_have_moved_between_pages(store, tmp_path):
    chance, release = random.Random(1), release_with(tmp_path)
    writers = [await Writer(store, f"c{number}").start(release) for number in range(16)]
    for _ in range(6):
        for writer in writers:
            await writer.add(*(("note", f"<{writer.id}>" * chance.choice([5, 60, 900])) for _ in range(4)))
    for writer in chance.sample(writers, 12):
        await writer.end()
        assert f"<{writer.id}>".encode() in on_disk(tmp_path)
        await store.write(erasure.erase, writer.id, "admin-1", "")
        await store.scrub()
        assert f"<{writer.id}>".encode() not in on_disk(tmp_path)


async def test_an_open_held_or_unknown_conversation_is_refused(store, tmp_path):
    writer = await Writer(store).start(release_with(tmp_path))
    with pytest.raises(NotFound):
        await store.write(erasure.erase, "", "admin-1", "")
    with pytest.raises(BadInput, match="one line"):
        await store.write(erasure.erase, "c1", "admin-1", "x" * 501)
    with pytest.raises(Conflict, match="is open"):
        await store.write(erasure.erase, "c1", "admin-1", "")
    assert await store.write(erasure.erase_expired, "shop", time.time() + 1, 10) == []
    await writer.end()
    await store.write(erasure.set_legal_hold, "c1", True, "counsel-1", "case 9")
    with pytest.raises(Conflict, match="legal hold"):
        await store.write(erasure.erase, "c1", "admin-1", "")
    assert await store.write(erasure.erase_expired, "shop", time.time() + 1, 10) == []
    await store.write(erasure.set_legal_hold, "c1", False, "counsel-1", "")
    assert await store.write(erasure.erase_expired, "shop", time.time() - 600, 10) == []
    assert await store.write(erasure.erase_expired, "other", time.time() + 1, 10) == []
    assert await store.write(erasure.erase_expired, "shop", time.time() + 1, 10) == ["c1"]
    kinds = [entry.envelope.kind for entry in await writer.entries()]
    assert kinds[-3:] == ["legal_hold.placed", "legal_hold.lifted", "conversation.erased"]
