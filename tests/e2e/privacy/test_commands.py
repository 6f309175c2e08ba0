"""`playcall privacy erase` as a process."""

import asyncio
import sqlite3
import sys
from contextlib import closing

from playcall.cli.temporal import temporal_server
from playcall.temporal.connection import connect_temporal
from tests.support.engine import eventually, running_engine
from tests.support.model import finish
from tests.support.visibility import listed


async def test_the_command_clears_the_whole_folder_of_a_stopped_stack(tmp_path):
    def everything():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir() if file.is_file())

    async with (
        temporal_server(tmp_path / "temporal.db") as address,
        running_engine(await connect_temporal(address), tmp_path) as engine,
    ):
        await engine.deploy()
        engine.model.answers("Yes?", finish())
        await engine.send("walrus")
        await engine.send("bye")
        await eventually(lambda: engine.entries("conversation.ended"))
        await listed(engine, 2)
    assert b"walrus" in b"".join(file.read_bytes() for file in tmp_path.glob("temporal.db*"))
    command = ("-m", "playcall", "privacy", "erase", engine.id, "--data", tmp_path)
    assert await (await asyncio.create_subprocess_exec(sys.executable, *command)).wait() == 0
    assert b"walrus" not in everything()
    with closing(sqlite3.connect(tmp_path / "temporal.db")) as histories:
        nodes = histories.execute("SELECT data FROM history_node").fetchall()
    assert not [data for (data,) in nodes if engine.id.encode() in data]
