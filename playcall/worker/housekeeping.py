"""What every worker does now and then: sign chain heads, find abandoned customers, and erase what is due."""

import asyncio
import math
from collections.abc import Mapping
from functools import partial

from playcall.audit.anchors import ANCHORS, anchors_file, write_anchors
from playcall.audit.erasing import Sweep
from playcall.core.concurrency import attempt, repeat
from playcall.core.errors import SetupError
from playcall.core.logs import log
from playcall.worker.orphans import OrphanFinder
from playcall.worker.parts import Parts

INTERVAL = "PLAYCALL_UPKEEP_SECONDS"


def start(parts: Parts) -> None:
    seconds, orphans = _interval(parts.environ), OrphanFinder(parts.temporal, parts.store)
    sweep = Sweep(parts.temporal, parts.task_queue, parts.store, parts.releases)
    anchor = partial(write_anchors, parts.store)
    if (file := anchors_file(parts.store)) is None:
        log.warning("chain heads are not signed", setting=ANCHORS)
    elif not file.parent.is_dir() or file.is_dir():
        raise SetupError(f"{ANCHORS} must name a file in a folder that exists, not {file}.")
    parts.stack.push_async_callback(attempt, anchor)

    async def erase() -> None:
        await attempt(sweep.erase_expired)
        await sweep.finish_erasures()

    # Each has its own task, so that a long sweep does not hold up the rest.
    for job in (anchor, orphans.rescue, erase):
        parts.stack.callback(asyncio.create_task(repeat(job, seconds)).cancel)


def _interval(environ: Mapping[str, str]) -> float:
    try:
        seconds = float(environ.get(INTERVAL) or 60)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise SetupError(f"{INTERVAL} must be a number of seconds above 0.")
    return seconds
