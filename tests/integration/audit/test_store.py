"""Verifying the store, after its administrator has been at it."""

import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from playcall.audit import inspection
from playcall.audit.anchors import write_anchors
from playcall.audit.signing import Signer
from playcall.audit.verifying import verify_store
from playcall.core.errors import Conflict, NotFound, SetupError
from playcall.store.journal import journal
from playcall.store.store import Store


def run(store, script):
    with closing(sqlite3.connect(store.file)) as database:
        database.executescript(script)


async def found(store, conversation=None, **options):
    return [
        (fault.sequence, fault.change)
        for fault in (await verify_store(store, conversation, **options)).faults
    ]


async def test_a_worker_signs_the_heads_by_default(store, data):
    report = await verify_store(store)
    assert (report.intact, report.pinned, report.anchored) == (True, True, report.entries)
    assert (data / "playcall.signing-key").stat().st_mode & 0o777 == 0o600
    with pytest.raises(NotFound):
        await verify_store(store, "nobody")


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("UPDATE bodies SET body = CAST(replace(body, 'Hello', 'Hullo') AS BLOB)", (4, "changed")),
        ("UPDATE bodies SET body = '{}' WHERE sequence = 3", (3, "changed")),
        ("DELETE FROM bodies WHERE sequence = 3", (3, "changed")),
        ("UPDATE journal SET actor = 'forger' WHERE sequence = 3", (3, "changed")),
        ("UPDATE journal SET time = 'noon' WHERE sequence = 3", (3, "changed")),
        ("DELETE FROM journal WHERE sequence = 3", (3, "removed")),
        (
            "DELETE FROM journal WHERE sequence = 3; UPDATE journal SET sequence = 3 WHERE sequence = 4",
            (3, "removed"),
        ),
        (
            "UPDATE journal SET sequence = -sequence WHERE sequence IN (3, 4);"
            "UPDATE journal SET sequence = 7 + sequence WHERE sequence < 0",
            (3, "reordered"),
        ),
        ("DELETE FROM journal WHERE sequence > 7", (8, "cut off")),
        ("UPDATE vault SET value = CAST(replace(value, '4111', '4222') AS BLOB)", (9, "changed")),
        ("DELETE FROM vault", (9, "changed")),
        (
            "DELETE FROM blobs WHERE scope = '' AND digest NOT IN (SELECT digest FROM release_files)",
            (4, "changed"),
        ),
        ("DELETE FROM release_files WHERE path = 'agent.yaml'", (1, "changed")),
        ("DELETE FROM journal; DELETE FROM conversations", (1, "deleted")),
    ],
)
async def test_the_first_entry_at_fault_is_named_and_nothing_is_signed(store, script, fault):
    run(store, script)
    assert await found(store) == [fault]
    assert len((await inspection.show(store, "audited", "auditor-1")).faults) == 1
    with pytest.raises(Conflict, match="does not verify"):
        await inspection.export(store, "audited", "auditor-1")


async def test_only_the_signed_heads_show_a_chain_that_was_rebuilt(store, data):
    head = ""
    for entry in await store.read(journal.entries, "audited"):
        envelope = replace(entry.envelope, previous=head, actor="forger")
        run(
            store,
            f"UPDATE journal SET previous = '{head}', actor = 'forger' WHERE sequence = {envelope.sequence}",
        )
        head = envelope.hash
    run(store, f"UPDATE conversations SET head = '{head}'")
    assert await found(store, "audited") == [(1, "rewritten")]
    (data / "playcall.anchors").unlink()
    report = await verify_store(store)
    assert (report.intact, report.anchored) == (True, 0)


async def test_signed_heads_show_an_end_that_was_neatly_cut_off(store):
    seventh = (await store.read(journal.entries, "audited"))[6].envelope
    run(
        store,
        f"DELETE FROM journal WHERE sequence > 7; UPDATE conversations SET entries = 7, head = '{seventh.hash}'",
    )
    assert await found(store) == [(8, "cut off")]


async def test_the_file_of_heads_is_itself_a_signed_chain(store, data):
    file = data / "playcall.anchors"
    file.write_bytes(file.read_bytes() + b'{"anchor":{"half a li')
    for _ in range(2):
        await inspection.show(store, "audited", "auditor-1")
        await write_anchors(store)
    assert await found(store, keys=[Signer.of(store).public]) == []
    assert await found(store, keys=["ed25519:another"]) == [(0, "unsigned")]
    lines = file.read_bytes().splitlines(keepends=True)
    await write_anchors(store)
    assert file.read_bytes() == b"".join(lines)
    file.write_bytes(b"".join(lines[:-2] + lines[-1:]))
    assert await found(store) == [(0, "removed")]
    file.write_bytes(b"".join(lines).replace(b'"time":', b'"time":1'))
    assert await found(store) == await found(store, "audited") == [(0, "changed")]


async def test_settings_name_the_key_and_the_file_and_a_new_file_begins_with_every_head(data):
    environ = {"PLAYCALL_ANCHORS": str(data / "heads"), "PLAYCALL_SIGNING_KEY": str(data / "key.pem")}
    async with Store.open(data / "playcall.db", environ, migrate=True) as store:
        with pytest.raises(SetupError, match="No such file"):
            await write_anchors(store)
        (data / "playcall.signing-key").rename(data / "key.pem")
        await write_anchors(store)
        report = await verify_store(store)
        assert (report.anchored, report.pinned) == (report.entries, True)
