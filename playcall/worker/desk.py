"""Tickets live in the conversation's own workflow, so the desk adds only the sender of webhooks."""

import asyncio

from playcall.activities.notifying import Sender
from playcall.worker.parts import Activities, Parts

WORKFLOWS: list[type] = []


async def wire(parts: Parts) -> Activities:
    sending = asyncio.create_task(Sender(parts.store, parts.releases, parts.environ).run())
    parts.stack.push_async_callback(asyncio.wait, [sending])
    parts.stack.callback(sending.cancel)
    return []
