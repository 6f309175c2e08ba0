"""Playcall alone, at scale. Run from the repository's root: python -m benchmarks.speed.scale"""

import argparse
import asyncio
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import mean, median

import uvloop

from benchmarks.speed.commands import commands
from benchmarks.speed.contenders import playcall
from benchmarks.speed.environment import variables
from benchmarks.speed.processes import Child, child
from benchmarks.speed.targets import Target, conclude
from benchmarks.speed.work import Customer
from playcall.cli.temporal import temporal_server
from playcall.core.http import make_client
from playcall.gateway.dispatch import Tuning
from playcall.playbooks.definitions.agent import Limits

RUN_TURNS = Limits().turns_per_run
OPENED_AT_ONCE = 32
WOKEN = 100


class Rig:
    """A gateway in this process, and a worker in another."""

    worker: Child

    def __init__(self, address: str, folder: Path, stub: str, customer: Customer) -> None:
        self._address, self._folder, self._stub, self.customer = address, folder, stub, customer
        self._working = AsyncExitStack()
        self.errors: Counter[str] = Counter()

    async def start_worker(self) -> None:
        starting = child("contenders.playcall", self._address, self._folder, environ=variables(self._stub))
        self.worker = await self._working.enter_async_context(starting)

    async def stop_worker(self) -> None:
        await self._working.aclose()

    async def talk(self, conversations: Iterable[str], turns: int, at_once: int) -> list[float]:
        """A conversation that fails is counted, and the others go on."""
        times, waiting = [], iter(conversations)

        async def converse() -> None:
            for conversation in waiting:
                try:
                    for _ in range(turns):
                        times.append(await self.customer.turn(conversation))
                except Exception as error:
                    self.errors[f"{type(error).__name__}: {error}"] += 1

        await asyncio.gather(*(converse() for _ in range(at_once)))
        return times

    async def health(self, part: str) -> list[Target]:
        for error, count in self.errors.most_common(5):
            print(f"{count} x {error}", file=sys.stderr)
        async with make_client() as client:
            calls = (await client.get(f"{self._stub}/counts")).json().get("model", 0)
        return [
            Target(f"{part}: errors", self.errors.total(), at_most=0),
            Target(f"{part}: repeated model calls", calls - 2 * self.customer.ages.total()),
            Target(f"{part}: the worker's peak memory, MB", self.worker.peak_megabytes(), at_most=1000),
        ]


@asynccontextmanager
async def running_rig(options: argparse.Namespace, delay: float = 0) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="playcall-scale-")))
        database = folder / "temporal.db" if options.on_disk else None
        address = await stack.enter_async_context(temporal_server(database))
        stub = await stack.enter_async_context(child("stub", delay))
        gateway = await stack.enter_async_context(playcall.running(address, folder, worker=False))
        rig = Rig(address, folder, stub.greeting, Customer(gateway.send, Tuning().turn_timeout))
        stack.push_async_callback(rig.stop_worker)
        await rig.start_worker()
        yield rig


async def crowd(options: argparse.Namespace) -> list[Target]:
    async with running_rig(options, options.delay) as rig:
        started = time.perf_counter()
        times = await rig.talk((f"c{n}" for n in range(options.crowd)), options.crowd_turns, options.crowd)
        rate, part = len(times) / (time.perf_counter() - started), f"{options.crowd:,} at once"
        return [
            *await rig.health(part),
            Target(f"{part}: turns a second", rate),
            Target(f"{part}: median turn, s ({2 * options.delay:g} s is the model)", median(times) / 1000),
            Target(f"{part}: slowest turn, s", max(times) / 1000),
        ]


async def idle(options: argparse.Namespace) -> list[Target]:
    async with running_rig(options) as rig:
        conversations, part = [f"c{n}" for n in range(options.idle)], f"{options.idle:,} idle"
        await rig.talk(conversations, 1, OPENED_AT_ONCE)
        await asyncio.sleep(options.rest)
        woken = await rig.talk(conversations[:WOKEN], 1, 1)
        return [*await rig.health(part), Target(f"{part}: median turn of the oldest, ms", median(woken))]


async def long(options: argparse.Namespace) -> list[Target]:
    """Restarts come at the end of a run, where there is most to replay, and outside the compared turns."""
    turns, times, restarts = options.long, [], []
    ages = {RUN_TURNS * (age // RUN_TURNS + 1) - 3 for age in (0, turns // 10, turns // 2, turns + 3)}
    async with running_rig(options) as rig:
        for age in sorted(age for age in ages if not (95 < age <= 200 or turns - 105 < age <= turns)):
            while len(times) < age:
                times.append(await rig.customer.turn("long"))
            health = await rig.health(f"{turns:,} turns")
            for how in ("restart", "kill"):
                if how == "kill":
                    rig.worker.process.kill()
                await rig.stop_worker()
                await rig.start_worker()
                times.append(await rig.customer.turn("long"))
                bound = 0.5 if how == "restart" else 5
                restarts.append(
                    Target(f"turn {len(times):,}, after a {how}, s", times[-1] / 1000, at_most=bound)
                )
    early, late, targets = times[100:200], times[turns - 100 : turns], []
    for average in (median, mean):
        name = average.__name__
        targets += [
            Target(f"turns 101-200, {name} ms", average(early)),
            Target(f"turns {turns - 99:,}-{turns:,}, {name} ms", average(late)),
            Target(f"last hundred / turns 101-200, {name}", average(late) / average(early), at_most=1.2),
        ]
    return [*health, *targets, *restarts]


PARTS = {"crowd": crowd, "idle": idle, "long": long, "commands": commands}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed.scale", description="Playcall alone, at scale."
    )
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--crowd", type=int, default=1000, help="conversations at once (%(default)s)")
    add("--crowd-turns", type=int, default=3, help="turns in each (%(default)s)")
    add("--delay", type=float, default=2, help="seconds that the model takes for the crowd (%(default)s)")
    add("--idle", type=int, default=10_000, help="idle conversations (%(default)s)")
    add("--rest", type=float, default=40, help="seconds that they are left alone (%(default)s)")
    add("--long", type=int, default=10_000, help="turns of the long conversation, 300 or more (%(default)s)")
    add("--rounds", type=int, default=5, help="timed runs of each command (%(default)s)")
    add("--on-disk", action="store_true", help="keep Temporal's state in a file, not in memory")
    add("--json", metavar="FILE", help="write the figures here too")
    options = parser.parse_args()
    if min(options.crowd, options.crowd_turns, options.idle, options.rounds) < 1 or options.long < 300:
        parser.error("sizes must be positive, and --long at least 300")
    return options


async def main(options: argparse.Namespace) -> None:
    # Each model call under way holds a socket, and the usual soft limit is 1,024 files.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    targets = []
    for part in options.parts:
        started = time.monotonic()
        measured = await PARTS[part](options)
        print(*measured, sep="\n", flush=True)
        targets += measured
        print(f"Measured {part} in {time.monotonic() - started:.0f} s", file=sys.stderr)
    conclude(targets, options)


if __name__ == "__main__":
    uvloop.run(main(parse()))
