"""The open runners of a worker, for the releases that it served last."""

import asyncio
from contextlib import suppress
from functools import partial

from playcall.core.lru_cache import LruCache
from playcall.core.open_once import OpenOnce
from playcall.playbooks.release import Release
from playcall.tools.protocol import Resources, Runner
from playcall.tools.registry import open_runner

_SPARE_SECONDS = 5


class Toolbox:
    def __init__(self, resources: Resources, *, releases: int = 16) -> None:
        self._resources = resources
        self._open: LruCache[Release, tuple[Release, OpenOnce[Runner]]] = LruCache(releases, self._drop)
        self._retiring: set[asyncio.Task[None]] = set()
        self._closed = asyncio.Event()

    async def runner(self, release: Release, tool_name: str) -> Runner:
        """Loads each tool once, however many calls wait for it. Ask again for every call."""
        _, runners = self._open.get(release) or self._open.put(release, (release, OpenOnce()))
        load = partial(
            open_runner, tool_name, release.definition_of(tool_name), release.files, self._resources
        )
        return await runners.get(tool_name, lambda: asyncio.to_thread(load))

    async def aclose(self) -> None:
        self._closed.set()
        self._open.clear()
        await asyncio.gather(*self._retiring)

    def _drop(self, entry: tuple[Release, OpenOnce[Runner]]) -> None:
        self._retiring.add(retiring := asyncio.create_task(self._retire(*entry)))
        retiring.add_done_callback(self._retiring.discard)

    async def _retire(self, release: Release, runners: OpenOnce[Runner]) -> None:
        """Waits for the calls in flight, since closing a connection during a write would lose its answer."""
        await runners.opened()
        timeouts = [action.timeout for actions in release.actions.values() for action in actions.values()]
        with suppress(TimeoutError):
            async with asyncio.timeout(max(timeouts, default=0) + _SPARE_SECONDS):
                await self._closed.wait()
        await runners.aclose()
