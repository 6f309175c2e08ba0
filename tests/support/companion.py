"""A companion over two policy articles and the mock shop, and ways to script its model."""

import asyncio

from playcall.engine.companion.records import Chunk
from tests.support.model import Says, call, chunks, streamed

RETURNS = "Orders can be returned within 30 days of delivery."
SHIPPING = "Express shipping costs 9 dollars and takes two days."
QUESTION = "Within how many days can orders be returned?"

FILES = {
    "knowledge/returns.md": f"# Returns\n\n{RETURNS}\n",
    "knowledge/shipping.md": f"# Shipping\n\n{SHIPPING}\n",
    "tools/policy.yaml": {"documents": "../knowledge"},
}


def companion(**settings):
    return FILES | {"companions/default.yaml": {"tools": ["policy", "orders"]} | settings}


async def begin(engine, files=FILES, **options):
    await engine.deploy(files)
    await engine.playcall.companion.start(engine.id, **options)
    return engine.playcall.companion


def in_order(*answers):
    remaining = list(answers)
    return lambda asked: remaining.pop(0)


def stalling(text, closed):
    """Streams the text, then hangs until its connection is closed, which sets `closed`."""

    async def events():
        try:
            for event in chunks(Says(text))[:-3]:
                yield event
            await asyncio.Event().wait()
        finally:
            closed.set()

    return streamed(events())


async def asked(engine, text=QUESTION, **options):
    return [item async for item in engine.playcall.companion.ask(engine.id, text, **options)]


async def answered(engine, text=QUESTION, **options):
    return (await asked(engine, text, **options))[-1]


def shown(items):
    """What a client shows, which starts again when the attempt changes."""
    pieces = [item for item in items if isinstance(item, Chunk)]
    return "".join(piece.text for piece in pieces if piece.attempt == pieces[-1].attempt)


async def until(items, kind, **fields):
    async for item in items:
        if isinstance(item, kind) and all(getattr(item, name) == value for name, value in fields.items()):
            return item
    raise AssertionError(f"no {kind.__name__} came")


def picks(procedure, **suggestion):
    return lambda asked: (
        call("choose", procedure=procedure, reason="It fits.")
        if "choose" in asked.functions
        else call("suggest", **suggestion)
    )
