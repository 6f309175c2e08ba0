"""Live events: tokens and progress. They bypass Temporal, may be lost, and are never the record."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from playcall.playbooks.messages import Record

MAX_BACKLOG = 10_000


class LiveEvent(Record, frozen=True, kw_only=True):
    type: str
    """The engine sends `thinking`, `token`, `discard`, `tool`, `tool_done`, `journal` and `hold`."""
    turn: str = ""
    data: dict[str, Any] = {}


Listener = Callable[[LiveEvent], object]


class Live:
    """Carries events between the parts of one process. A topic is usually a conversation's id."""

    def __init__(self) -> None:
        self._listeners: defaultdict[str, list[Listener]] = defaultdict(list)

    def publish(self, topic: str, event: LiveEvent) -> None:
        for listener in tuple(self._listeners.get(topic, ())):
            listener(event)

    @contextmanager
    def listen(self, topic: str, listener: Listener) -> Iterator[None]:
        self._listeners[topic].append(listener)
        try:
            yield
        finally:
            self._listeners[topic].remove(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]

    @contextmanager
    def subscribe(self, topic: str) -> Iterator[asyncio.Queue[LiveEvent]]:
        """A reader that falls too far behind misses events."""
        queue: asyncio.Queue[LiveEvent] = asyncio.Queue(MAX_BACKLOG)

        def put(event: LiveEvent) -> None:
            with suppress(asyncio.QueueFull):
                queue.put_nowait(event)

        with self.listen(topic, put):
            yield queue
