"""Run a command's coroutine, and let a signal shut it down cleanly."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(command: Coroutine[Any, Any, None]) -> int:
    """Gives the exit status. The first signal cancels the command; a second one ends the process at once."""
    status = 0

    async def until_signalled() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(command)
        # What the caller ignores, as nohup does, stays ignored.
        handled = [number for number in _ENDING if signal.getsignal(number) is not signal.SIG_IGN]

        def stop(received: int) -> None:
            nonlocal status
            status = 128 + received
            # A closing terminal sends SIGHUP more than once.
            for number in handled:
                signal.signal(number, signal.SIG_IGN if number == signal.SIGHUP else signal.SIG_DFL)
            task.cancel()

        for number in handled:
            loop.add_signal_handler(number, stop, number)
        try:
            await task
        except asyncio.CancelledError:
            if not status:
                raise

    uvloop.run(until_signalled())
    return status
