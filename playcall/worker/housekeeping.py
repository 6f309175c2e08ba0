"""What every worker does now and then: sign chain heads, find abandoned customers, and erase what is due."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from playcall.audit.anchors import ANCHORS, anchors_file, write_anchors
from playcall.audit.erasing import Sweep
from playcall.core.errors import SetupError
from playcall.core.logs import log
from playcall.worker.orphans import OrphanFinder
from playcall.worker.parts import Activities, Parts

WORKFLOWS: list[type] = []
INTERVAL = "PLAYCALL_UPKEEP_SECONDS"

Chore = Callable[[], Awaitable[None]]


async def wire(parts: Parts) -> Activities:
    seconds, orphans = _interval(parts.environ), OrphanFinder(parts.temporal, parts.store)
    sweep = Sweep(parts.temporal, parts.task_queue, parts.store, parts.releases)
    anchor = partial(write_anchors, parts.store)
    if (file := anchors_file(parts.store)) is None:
        log.warning("chain heads are not signed", setting=ANCHORS)
    elif not file.parent.is_dir() or file.is_dir():
        raise SetupError(f"{ANCHORS} must name a file in a folder that exists, not {file}.")
    parts.stack.push_async_callback(_attempt, anchor)
    # Apart, so that a long sweep does not hold up the rest.
    routines: list[list[Chore]] = [[anchor], [orphans.rescue], [sweep.erase_expired, sweep.finish_erasures]]
    for tasks in routines:
        parts.stack.callback(asyncio.create_task(_repeat(tasks, seconds)).cancel)
    return []


async def _repeat(tasks: list[Chore], seconds: float) -> None:
    while True:
        for task in tasks:
            await _attempt(task)
        await asyncio.sleep(seconds)


async def _attempt(task: Chore) -> None:
    try:
        await task()
    except Exception:
        log.exception("upkeep failed, and will be tried again")


def _interval(environ: Mapping[str, str]) -> float:
    try:
        seconds = float(environ.get(INTERVAL) or 60)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise SetupError(f"{INTERVAL} must be a number of seconds above 0.")
    return seconds
