"""The open runners of a worker, for the releases that it served last."""

import asyncio
from collections import OrderedDict

from playcall.playbooks.flows.webhooks import definition_of
from playcall.playbooks.release import Release
from playcall.tools.protocol import Runner
from playcall.tools.registry import Resources, open_runner

_Runners = dict[str, asyncio.Task[Runner]]
_SPARE_SECONDS = 5


class Toolbox:
    def __init__(self, resources: Resources, *, releases: int = 16) -> None:
        self._resources = resources
        self._limit = releases
        self._open: OrderedDict[Release, _Runners] = OrderedDict()
        self._retiring: set[asyncio.Task[None]] = set()
        self._closed = asyncio.Event()

    async def runner(self, release: Release, tool_name: str) -> Runner:
        """Loads each tool once, however many calls wait for it. Ask again for every call."""
        runners = self._open.setdefault(release, {})
        self._open.move_to_end(release)
        if len(self._open) > self._limit:
            retiring = asyncio.create_task(self._retire(*self._open.popitem(last=False)))
            self._retiring.add(retiring)
            retiring.add_done_callback(self._retiring.discard)
        loading = runners.get(tool_name)
        if loading is None or (loading.done() and loading.exception()):
            loading = runners[tool_name] = asyncio.create_task(
                asyncio.to_thread(
                    open_runner, tool_name, definition_of(release, tool_name), release.files, self._resources
                )
            )
        return await asyncio.shield(loading)

    async def aclose(self) -> None:
        self._closed.set()
        releases, self._open = self._open, OrderedDict()
        await asyncio.gather(*self._retiring, *(self._retire(*item) for item in releases.items()))

    async def _retire(self, release: Release, runners: _Runners) -> None:
        """Outwaits the calls in flight: closing a connection under a write would lose its answer."""
        loaded = await asyncio.gather(*runners.values(), return_exceptions=True)
        timeouts = [action.timeout for name in runners for action in release.actions.get(name, {}).values()]
        closed = asyncio.create_task(self._closed.wait())
        await asyncio.wait([closed], timeout=max(timeouts, default=0) + _SPARE_SECONDS)
        closed.cancel()
        for runner in loaded:
            if not isinstance(runner, BaseException):
                await runner.aclose()
