"""One contender's process: NAME ADDRESS FOLDER. It times its own turns, so the pipe is in no figure."""

import asyncio
import importlib
import json
import math
import os
import sys
import time
from pathlib import Path
from typing import Any

import uvloop

from benchmarks.speed.contenders import CONTENDERS, Entrant, Terminated
from benchmarks.speed.work import Customer

QUIET_SECONDS = 0.05


class Commands:
    def __init__(self, entrant: Entrant) -> None:
        self._entrant, self._customer = entrant, Customer(entrant.send)
        self.history = entrant.history

    async def talk(
        self, conversations: list[str], turns: int, work: str = "read", seconds: float = math.inf
    ) -> dict[str, Any]:
        """All the conversations at once, each turn after turn. None starts a turn after `seconds`."""
        times: list[float] = []
        started, cpu, terminated = time.perf_counter(), time.process_time(), False

        async def converse(conversation: str) -> None:
            for _ in range(turns):
                times.append(await self._customer.turn(conversation, work))
                if time.perf_counter() - started > seconds:
                    return

        try:
            await asyncio.gather(*map(converse, conversations))
        except Terminated:
            terminated = True
        spent = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
        return spent | {"ms": times, "terminated": terminated}

    async def end(self, conversations: list[str]) -> None:
        """Returns once this process is quiet, so that no timer or clean-up runs in the next one's time."""
        await asyncio.gather(*map(self._entrant.end, conversations))
        for _ in range(40):
            cpu = time.process_time()
            await asyncio.sleep(QUIET_SECONDS)
            if time.process_time() - cpu < QUIET_SECONDS / 10:
                return


async def main(name: str, address: str, folder: str) -> None:
    contender = CONTENDERS[name]
    # Temporal's core logs to standard output, past Python.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module = importlib.import_module(f"{__package__}.{contender.module}")
    async with module.running(address, Path(folder), **contender.options) as entrant:
        commands = Commands(entrant)
        print("null", file=answers, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            command, arguments = json.loads(line)
            print(json.dumps(await getattr(commands, command)(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
