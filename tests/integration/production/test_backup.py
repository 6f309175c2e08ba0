"""Real backups of PostgreSQL and of a Temporal server, restored together and apart."""

import shutil
import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

from playcall.cli.temporal import temporal_server
from playcall.core.errors import Ended, SetupError
from playcall.gateway.client import Playcall
from playcall.store.keyring import KEYS, generate_key
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal
from tests.support.engine import Engine, running_engine, said
from tests.support.model import call

CONVERSATIONS = ("quiet", "busy", "new")


def refunding(asked):
    return "Refunded." if asked.after_call else call("createRefund", order_id="A-1")


@pytest.fixture(scope="module")
async def past(postgres, temporal, tmp_path_factory):
    """Backups from `early` and `late`. In between, `busy` and `new` each got a refund, and `quiet` nothing."""
    folder = tmp_path_factory.mktemp("backups")
    async with running_engine(temporal, folder) as outside:  # For its model and shop.
        environ = outside.environ | {KEYS: generate_key()}

        @asynccontextmanager
        async def deployment(file, url):
            async with temporal_server(file) as address, Store.open(url, environ, migrate=True) as store:
                client = await connect_temporal(address, environ=environ)
                async with Playcall.over(client, store, outside.tuning) as playcall:
                    engine = Engine(None, client, store, playcall, folder, outside.tuning, url)
                    engine.environ, engine.model, engine.shop = environ, outside.model, outside.shop
                    await engine.deploy()
                    try:
                        yield engine
                    finally:
                        await engine.stop_worker()

        async def back_up(name):
            with (
                closing(sqlite3.connect(folder / "live.db")) as live,
                closing(sqlite3.connect(folder / name)) as copy,
            ):
                live.backup(copy)
            await postgres.run("pg_dump", "--format=custom", f"--file={folder.name}-{name}", url)

        url = await postgres.database()
        async with deployment(folder / "live.db", url) as engine:
            for name, script, conversations in [
                ("early", lambda asked: "Hello.", ("quiet", "busy")),
                ("late", refunding, ("busy", "new")),
            ]:
                engine.model.script = script
                for conversation in conversations:
                    await engine.playcall.send(conversation, name)
                    await engine.playcall.conversation(conversation)
                await back_up(name)

        @asynccontextmanager
        async def restored(*, store, temporal):
            url, file = await postgres.database(empty=True), folder / f"{store}-{temporal}.db"
            await postgres.run(
                "pg_restore", "--single-transaction", f"--dbname={url}", f"{folder.name}-{store}"
            )
            shutil.copy(folder / temporal, file)
            outside.shop.refunds.clear()
            async with deployment(file, url) as engine:
                yield engine

        yield restored


async def test_backups_of_one_moment_carry_on_but_only_with_the_key(past):
    async with past(store="late", temporal="late") as engine:
        for conversation in CONVERSATIONS:
            assert said(await engine.playcall.send(conversation, "one more")) == ["Refunded."]
        assert await engine.playcall.desk.tickets() == []
        assert (await engine.playcall.audit.verify()).faults == []
        with pytest.raises(SetupError, match="Add that key"):
            async with Store.open(engine.database, {KEYS: generate_key()}):
                pass


@pytest.mark.filterwarnings("ignore:.*TMPRL1102")  # The workflow fails in the middle of a turn.
@pytest.mark.parametrize(
    "ages", [("early", "late"), ("late", "early")], ids=["older store", "older Temporal"]
)
async def test_where_the_backups_disagree_no_write_is_made_and_a_ticket_opens(past, ages):
    async with past(store=ages[0], temporal=ages[1]) as engine:
        for conversation in ("busy", "new"):
            with pytest.raises(Ended):
                await engine.playcall.send(conversation, "refund it")
        assert engine.shop.refunds == []
        # A workflow whose timer is due finds the disagreement by itself, so the order may be either.
        assert sorted(ticket.conversation for ticket in await engine.playcall.desk.tickets()) == [
            "busy",
            "new",
        ]
        assert said(await engine.playcall.send("quiet", "refund it")) == ["Refunded."]
        assert (await engine.playcall.audit.verify()).faults == []
