"""The lines that a customer types or pipes in, read without blocking the event loop."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import suppress

from playcall.cli.screen import note

PROMPT = "you> "


def lines() -> AsyncIterator[str]:
    return _typed() if sys.stdin.isatty() else _piped()


async def _typed() -> AsyncIterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output

    note("/new starts a new conversation. /quit or Ctrl-D leaves.")
    session: PromptSession[str] = PromptSession(
        [("bold", PROMPT)], output=create_output(sys.stderr), interrupt_exception=EOFError
    )
    with suppress(EOFError):
        while True:
            yield await session.prompt_async(handle_sigint=False, set_exception_handler=False)


async def _piped() -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[str | None] = asyncio.Queue(1)

    def read() -> None:
        # Not sys.stdin: Python cannot shut down while a thread waits in that.
        stream = open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
        with suppress(CancelledError, RuntimeError):  # The loop has ended first.
            for line in stream:
                asyncio.run_coroutine_threadsafe(queue.put(line), loop).result()
            asyncio.run_coroutine_threadsafe(queue.put(None), loop)

    threading.Thread(target=read, daemon=True).start()
    while (line := await queue.get()) is not None:
        if line.strip():
            note(f"{PROMPT}{line.strip()}", "bold")
        yield line
