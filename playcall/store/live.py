"""Live events: tokens and progress. They bypass Temporal, may be lost, and are never the record."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from msgspec.structs import replace

from playcall.core.records import Record

MAX_BACKLOG = 10_000


class LiveEvent(Record, frozen=True, kw_only=True):
    type: str
    """`thinking`, `token`, `discard`, `tool`, `tool_done`, `journal`, and `hold` for a pending command."""
    turn: str = ""
    data: dict[str, Any] = {}


Listener = Callable[[LiveEvent], object]


class _Backlog(asyncio.Queue[LiveEvent]):
    """Joins the pieces of a model's answer while they wait, so a reader that is behind has less to pass on."""

    _queue: deque[LiveEvent]

    def _put(self, event: LiveEvent) -> None:
        if self._queue and _continues(last := self._queue[-1], event):
            self._queue[-1] = replace(last, data=last.data | {"text": last.data["text"] + event.data["text"]})
        else:
            self._queue.append(event)


def _continues(last: LiveEvent, event: LiveEvent) -> bool:
    """A piece with an `offset` must begin where the last one ended."""
    if (last.type, last.turn) != (event.type, event.turn) or not last.data.keys() >= {"text", "attempt"}:
        return False
    end = last.data["offset"] + len(last.data["text"]) if "offset" in last.data else None
    return (event.data["attempt"], event.data.get("offset")) == (last.data["attempt"], end)


class RelayProtocol(Protocol):
    """Carries events to other processes."""

    def pass_on(self, topic: str, event: LiveEvent) -> None: ...

    def want(self, *topics: str) -> None: ...


class Live:
    """A topic is a conversation's id, or starts with a tilde. With no relay, events stay in this process."""

    def __init__(self) -> None:
        self._listeners: defaultdict[str, list[Listener]] = defaultdict(list)
        self.subscribed: Counter[str] = Counter()
        self.relay: RelayProtocol | None = None

    def publish(self, topic: str, event: LiveEvent) -> None:
        if self.relay:
            self.relay.pass_on(topic, event)
        self.deliver(topic, event)

    def deliver(self, topic: str, event: LiveEvent) -> None:
        for listener in tuple(self._listeners.get(topic, ())):
            listener(event)

    @contextmanager
    def listen(self, topic: str, listener: Listener) -> Iterator[None]:
        """Of other processes' events about a conversation, a listener is sure to get only `hold`."""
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
        queue = _Backlog(MAX_BACKLOG)

        def put(event: LiveEvent) -> None:
            with suppress(asyncio.QueueFull):
                queue.put_nowait(event)

        self.subscribed[topic] += 1
        if self.relay:
            self.relay.want(topic)
        try:
            with self.listen(topic, put):
                yield queue
        finally:
            self.subscribed[topic] -= 1
            if not self.subscribed[topic]:
                del self.subscribed[topic]
