"""The faults that are injected into the processes."""

import asyncio
from collections import Counter, defaultdict

from benchmarks.chaos.dice import Dice

KINDS = (
    "kill a worker in a write",
    "kill a gateway",
    "crash the database",
    "pause a worker",
    "kill Temporal",
    "kill a worker",
    "pause a gateway",
    "restart the database",
)
_AT_ONCE = 2


class Faults:
    def __init__(self, cluster, bank, seed):
        self._cluster, self._bank, self._seed = cluster, bank, seed
        self._busy, self._room = defaultdict(asyncio.Lock), asyncio.Semaphore(_AT_ONCE)
        self.done, self._called_off = Counter(), False

    def call_off(self):
        """Start no more. Those under way end as usual, so that every process is back."""
        self._called_off = True
        self._bank.disarm()

    async def inflict(self, count, progress):
        """Spread `count` faults over the run, as `progress()` goes from 0 to 1. Two may overlap."""
        dice, kinds = Dice(self._seed, "faults"), list(KINDS[:count])
        while len(kinds) < count:
            kinds += KINDS
        dice.shuffle(kinds := kinds[:count])
        async with asyncio.TaskGroup() as group:
            for number, kind in enumerate(kinds):
                due = (number + dice.uniform(0.2, 1)) / (count + 1)
                while progress() < due and not self._called_off:
                    await asyncio.sleep(0.05)
                await self._room.acquire()
                if self._called_off:
                    return
                task = group.create_task(self._inflict(kind, Dice(self._seed, "fault", number)))
                task.add_done_callback(lambda _: self._room.release())

    async def _inflict(self, kind, dice):
        cluster = self._cluster
        if kind == "kill a worker in a write":
            target = cluster.workers[await self._bank.trap()]
        elif "worker" in kind:
            target = dice.choice(list(cluster.workers.values()))
        elif "gateway" in kind:
            target = dice.choice(list(cluster.gateways.values()))
        else:
            target = cluster.postgres if "database" in kind else cluster.temporal
        async with self._busy[target]:
            self.done[kind] += 1
            if kind.startswith("pause"):  # From under the task timeout to far over it.
                await target.pause(dice.uniform(1, 8))
                return
            await (target.stop(crash="crash" in kind) if "database" in kind else target.kill())
            await asyncio.sleep(dice.uniform(0, 2))
            await target.start()
