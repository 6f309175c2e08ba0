"""Opens each of several things once, however many callers are waiting for it."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, Protocol, TypeVar


class Closable(Protocol):
    async def aclose(self) -> None: ...


T = TypeVar("T", bound=Closable)


class OpenOnce(Generic[T]):
    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[T]] = {}

    async def get(self, key: Hashable, opener: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """If opening fails, the next call tries again."""
        task = self._tasks.get(key)
        if task is None or (task.done() and task.exception()):
            task = self._tasks[key] = asyncio.create_task(opener())
        return await asyncio.shield(task)

    async def opened(self) -> list[T]:
        """Waits for those that are still opening."""
        results = await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        return [each for each in results if not isinstance(each, BaseException)]

    async def aclose(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        for each in await self.opened():
            await each.aclose()
