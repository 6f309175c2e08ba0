"""Runs blocking code that may never return."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

T = TypeVar("T")


async def in_daemon_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a call that hangs neither fills a pool nor keeps the process from exiting."""
    # An error is passed as a value, since futures refuse some kinds and lose the traceback of others.
    future: Future[tuple[Any, BaseException | None]] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result((function(), None))
            except BaseException as error:
                future.set_result((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    output, error = await asyncio.wrap_future(future)
    if error is not None:
        raise error
    return cast(T, output)
