"""Keys: in the store, and in Temporal's histories."""

import sqlite3
from contextlib import closing

import pytest
from temporalio.api.failure.v1 import Failure
from temporalio.exceptions import ApplicationError

from playcall.core.errors import SetupError
from playcall.core.session import Session
from playcall.engine.records.effects import CallTool, ToolResult
from playcall.engine.records.requests import Command
from playcall.playbooks.moves import UseTool
from playcall.store import blobs, pending_commands, vault
from playcall.store.keyring import KEYS, MAGIC, Damaged, Keyring, generate_key
from playcall.store.privacy.rotation import rotate
from playcall.store.store import Store
from playcall.store.writes import ledger
from playcall.temporal.converter import CONVERTER, converter_for
from tests.support.journals import CARD, Writer, on_disk, release_with

OLD, NEW = generate_key(), generate_key()
CALL = CallTool(
    session=Session(conversation="c1", release="r", language="en"),
    turn="t",
    key="k",
    use=UseTool(tool="t", action="a"),
)


def keys(*given):
    return {KEYS: ",".join(given)}


async def fill(store, folder):
    """Puts `walrus` in every kind of place."""
    writer = await Writer(store).start(release_with(folder))
    await writer.turn(f"walrus {CARD}", "walrus")
    await store.write(blobs.put, "c1", [b"walrus"])
    await store.write(vault.put_secrets, "c1", {"token": "walrus"})
    await store.write(ledger.begin, CALL, 1)
    await store.write(ledger.settle, CALL, 1, ToolResult(output="walrus"))
    await store.write(
        pending_commands.place,
        "c1",
        Command(id="h", actor="admin-1", name="close", arguments={"reason": "walrus"}),
    )


async def check_readable(store):
    assert f"walrus {CARD}".encode() in (await Writer(store).entries())[1].body
    assert await store.read(lambda tx: blobs.get(tx, "c1", blobs.names_in(tx, "c1")[0])) == b"walrus"
    assert await store.read(vault.secret, "c1", "token") == "walrus"
    assert (await store.write(ledger.begin, CALL, 2)).output == "walrus"
    assert (await store.read(pending_commands.find, "c1")).arguments == {"reason": "walrus"}


async def test_with_a_key_the_files_hold_no_content(tmp_path):
    async with Store.open(tmp_path / "playcall.db", keys(OLD), migrate=True) as store:
        await fill(store, tmp_path)
        await check_readable(store)
        assert b"walrus" not in on_disk(tmp_path) and CARD.encode() not in on_disk(tmp_path)


@pytest.mark.parametrize("before", [(), (OLD,)], ids=["plain", "older key"])
async def test_after_rotation_only_the_newest_key_is_needed(tmp_path, before):
    async with Store.open(tmp_path / "playcall.db", keys(*before), migrate=True) as store:
        await fill(store, tmp_path)
        await store.write(blobs.put, "c2", [b"walrus %d" % number for number in range(450)])
    async with Store.open(tmp_path / "playcall.db", keys(NEW, *before), migrate=True) as store:
        await check_readable(store)
        assert await rotate(store) > 450
        assert await rotate(store) == 0
        assert b"walrus" not in on_disk(tmp_path)
    async with Store.open(tmp_path / "playcall.db", keys(NEW), migrate=True) as store:
        await check_readable(store)


@pytest.mark.parametrize(
    ("given", "message"),
    [("", "is not set"), (NEW, "holds only"), (f"{OLD},hunter2", "Key 2 in .* is not 32 bytes")],
    ids=["missing", "wrong", "malformed"],
)
async def test_a_missing_or_wrong_key_stops_the_start(tmp_path, given, message):
    async with Store.open(tmp_path / "playcall.db", keys(OLD), migrate=True):
        pass
    with pytest.raises(SetupError, match=message) as raised:
        async with Store.open(tmp_path / "playcall.db", keys(given), migrate=True):
            pass
    assert not [secret for secret in (OLD, NEW, "hunter2") if secret in str(raised.value)]
    async with Store.open(tmp_path / "playcall.db", keys(f" {OLD}\n"), migrate=True):
        pass


@pytest.mark.parametrize("url", ["foo://x", "postgresql://admin-1:hunter2@host:port/x", "://"])
async def test_a_bad_url_is_a_clear_error(url):
    with pytest.raises(SetupError, match="a URL such as"):
        async with Store.open(url, {}, migrate=True):
            pass


async def test_content_cannot_be_moved_to_another_place(tmp_path):
    async with Store.open(tmp_path / "playcall.db", keys(OLD), migrate=True) as store:
        await store.write(vault.put_secrets, "c1", {"token": "walrus"})
        with closing(sqlite3.connect(store.file)) as database, database:
            database.execute("UPDATE vault SET conversation = 'c2'")
        with pytest.raises(Damaged):
            await store.read(vault.secret, "c2", "token")


def test_plain_content_that_looks_encrypted_comes_back():
    content = MAGIC + b"12345678"
    assert Keyring().open(Keyring().seal(content)) == content


async def test_payloads_and_failures_are_encrypted_and_older_ones_stay_readable():
    old, new = (converter_for(Keyring.from_environ(keys(*given))) for given in ([OLD], [NEW, OLD]))
    values = ["walrus", None, {"long": "walrus" * 500}]
    sealed, failure = await old.encode(values), Failure()
    await old.encode_failure(ApplicationError("walrus", "walrus"), failure)
    assert b"walrus" not in b"".join(each.SerializeToString() for each in (*sealed, failure))
    assert len(sealed[2].data) < 200
    assert await new.decode(sealed) == await new.decode(await CONVERTER.encode(values)) == values
    assert (await new.decode_failure(failure)).message == "walrus"
    with pytest.raises(SetupError, match=f"{KEYS} is not set"):
        await CONVERTER.decode(sealed)
    with pytest.raises(SetupError, match="holds only"):
        await old.decode(await new.encode(values))
