import asyncio
import os
import sys

import pytest


@pytest.fixture
def command(engine):
    """Run `playcall` as a process, on the engine's store and model. Gives its status and its output."""

    async def command(*arguments):
        environ = os.environ | engine.environ | {"PLAYCALL_DATA": str(engine.folder), "COLUMNS": "160"}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "playcall", *map(str, arguments)),
            env=environ,
            cwd=engine.folder,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        return process.returncode, output.decode()

    return command
