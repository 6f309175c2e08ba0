"""Runs coroutines a few at a time, or again and again."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from playcall.core.logs import log

T = TypeVar("T")
R = TypeVar("R")


async def each_of(items: Sequence[T], work: Callable[[T], Awaitable[R]], at_once: int) -> list[R]:
    """The results, in the items' order. The first error ends all the work, and is raised as it is."""
    waiting, results = enumerate(items), dict[int, R]()

    async def worker() -> None:
        for index, item in waiting:
            results[index] = await work(item)
            await asyncio.sleep(0)  # Work that never waits must still let a signal in.

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
    return [results[index] for index in range(len(items))]


async def repeat(job: Callable[[], Awaitable[None]], seconds: float, *, wait_first: bool = False) -> None:
    """Run a background job now and then, until cancelled."""
    await asyncio.sleep(seconds if wait_first else 0)
    while True:
        await attempt(job)
        await asyncio.sleep(seconds)


async def attempt(job: Callable[[], Awaitable[None]]) -> None:
    try:
        await job()
    except Exception:
        log.exception("a background job failed, and will be tried again")
