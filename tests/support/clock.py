"""Makes a timeout fall at a chosen point of a call, however slow the machine is."""

import asyncio

from tests.support.engine import eventually

TIMEOUT = 10
"""The timeout to give a call that `timing_out` ends."""


async def timing_out(call, *, once):
    """Await `call`, and move the event loop's clock past `TIMEOUT` as soon as `once()` is true."""
    task, loop = asyncio.ensure_future(call), asyncio.get_running_loop()
    await eventually(lambda: task.done() or once())
    # What the server has sent is already in the socket. These rounds of the loop let the client read it.
    for _ in range(100):
        await asyncio.sleep(0)
    clock = loop.time
    loop.time = lambda: clock() + TIMEOUT
    return await task
