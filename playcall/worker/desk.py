"""Tickets live in the conversation's own workflow, so the desk adds only the sender of webhooks."""

from playcall.worker.outbox import Sender
from playcall.worker.parts import Activities, Parts

WORKFLOWS: list[type] = []


async def wire(parts: Parts) -> Activities:
    await parts.stack.enter_async_context(Sender(parts.store, parts.releases, parts.environ).running())
    return []
