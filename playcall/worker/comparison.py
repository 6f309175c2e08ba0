"""Compares a stored conversation with what another release would have done, using the worker's own model."""

import asyncio
from functools import cached_property
from typing import Any

from temporalio import activity

from playcall.simulation.runner import Runner
from playcall.worker.parts import Parts
from playcall.workflows.comparison import REPLAY, Replay

_HEARTBEAT_SECONDS = 1


class ReplayActivity:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @cached_property
    def _runner(self) -> Runner:
        runner = Runner(self._parts.environ, self._parts.models)
        self._parts.stack.push_async_callback(runner.aclose)
        return runner

    @activity.defn(name=REPLAY)
    async def replay(self, replay: Replay) -> Any:
        """Gives a `Comparison`, which is masked."""
        comparing = asyncio.create_task(self._compare(replay))
        try:
            while not (await asyncio.wait([comparing], timeout=_HEARTBEAT_SECONDS))[0]:
                activity.heartbeat()
            return comparing.result()
        finally:
            comparing.cancel()

    async def _compare(self, replay: Replay) -> Any:
        from playcall.audit.replay.recording import load
        from playcall.simulation.replay.comparison import compare

        store, releases = self._parts.store, self._parts.releases
        recording, release = (
            await load(store, releases, replay.conversation),
            await releases.get(replay.release),
        )
        model = await self._parts.models.get(None)
        return await compare(recording, release, self._runner, model.name)
