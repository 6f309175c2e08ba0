"""The whole engine with all of its interfaces, and the stopwatch."""

import asyncio
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from statistics import median

import httpx

from benchmarks.speed.commands import until_done
from benchmarks.speed.environment import variables
from benchmarks.speed.processes import ROOT
from playcall.api.app import create_app
from playcall.console.app import add_console
from playcall.workflows.connection import connect_temporal
from tests.support.engine import running_engine
from tests.support.google_clients import google_apis

INTERFACES = {
    "python": "Python",
    "http": "HTTP",
    "socket": "WebSocket",
    "grpc": "Google gRPC",
    "rest": "Google REST",
    "console": "Console",
    "command": "Command",
}
REST = 0.01
"""Seconds between two runs, in which what the first left to do is stored."""


class Bench:
    def __init__(self, engine, http, google, address, options, times):
        self.engine, self.playcall, self.http, self.google = engine, engine.playcall, http, google
        self.data, self._options, self._times = options.data, options, times
        self.environ = variables(engine.environ["SHOP_URL"]) | engine.environ
        self.environ |= {
            "PYTHONPATH": str(ROOT),
            "PLAYCALL_DATA": str(engine.folder),
            "PLAYCALL_MODEL": "openai:scripted",
            "PLAYCALL_TEMPORAL": address,
            "PLAYCALL_TASK_QUEUE": engine.tuning.task_queue,
        }

    async def get(self, path):
        return (await self.http.get(path)).raise_for_status()

    async def post(self, path, **body):
        return (await self.http.post(path, json=body)).raise_for_status()

    async def command(self, *arguments):
        await until_done(list(arguments), self.environ)

    async def time(self, feature, *, before=None, slow=False, **ways):
        """The ways take turns, so that whatever slows one slows all. `before` prepares each run, untimed.

        A call's first run warms it up. What is `slow` runs as seldom as a command does.
        """
        if not any(text in feature for text in self._options.only):
            return
        rounds, seconds = self._options.rounds, defaultdict(list)
        for number in range(-1, 3 * rounds):
            for interface, work in ways.items():
                if (slow or interface == "command") and number not in range(rounds):
                    continue
                if before:
                    await before()
                await asyncio.sleep(REST)
                started = time.perf_counter()
                await work()
                if number >= 0:
                    seconds[interface].append(time.perf_counter() - started)
        for interface, taken in seconds.items():
            self._times[feature][interface].append(median(taken) * 1000)


@asynccontextmanager
async def open_bench(address, folder, options, times):
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(running_engine(await connect_temporal(address), folder))
        app = add_console(create_app(engine.playcall), engine.playcall, folder=folder / "agent")
        client = httpx.AsyncClient(
            base_url=await engine.serve(app), headers={"X-Playcall-Console": "1"}, trust_env=False, timeout=60
        )
        http = await stack.enter_async_context(client)
        google = await stack.enter_async_context(google_apis(engine.playcall))
        yield Bench(engine, http, google, address, options, times)


async def drained(items):
    return [item async for item in items]
