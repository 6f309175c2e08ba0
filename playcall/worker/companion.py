"""Wires the companion into a worker, and sends the jobs that the store holds to their workflows."""

import asyncio
from contextlib import suppress
from functools import partial

from playcall.activities.companion.guide import Guide
from playcall.activities.companion.jobs import CompanionActivity
from playcall.core.logs import log
from playcall.store import companion_jobs
from playcall.worker.parts import Activities, Parts
from playcall.workflows.companion import RUN, CompanionWorkflow, ToolPreviewWorkflow, signal

WORKFLOWS: list[type] = [CompanionWorkflow, ToolPreviewWorkflow]

SWEEP = 1
"""Seconds between looks for unsent jobs, in one query for all conversations. A live event brings one forward."""
_AT_ONCE = 50


async def wire(parts: Parts) -> Activities:
    guide = Guide(parts.embedder)
    parts.stack.callback(guide.close)
    parts.stack.callback(asyncio.create_task(_send_jobs(parts)).cancel)
    return [CompanionActivity(parts.store, parts.releases, parts.models, parts.tools, guide).work]


async def _send_jobs(parts: Parts) -> None:
    store, due = parts.store, asyncio.Event()
    with store.live.listen(companion_jobs.DUE, lambda event: due.set()):
        while True:
            due.clear()
            try:
                while await store.read(companion_jobs.any_unsent):
                    jobs = await store.write(companion_jobs.claim_unsent, _AT_ONCE)
                    await asyncio.gather(*map(partial(signal, parts.temporal, parts.task_queue, RUN), jobs))
            except Exception:
                log.exception("companion jobs not sent")
            with suppress(TimeoutError):  # `wait_for` would swallow a cancel that comes along with the event.
                async with asyncio.timeout(SWEEP):
                    await due.wait()
