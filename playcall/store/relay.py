"""Carries live events between processes, over PostgreSQL's LISTEN and NOTIFY.

Events about the whole deployment, and pending commands, go to everyone. A conversation's other events leave a process
only once another has said that it wants them, so tokens that nobody streams cost no query.
"""

import asyncio
import binascii
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
import psycopg

from playcall.core.errors import PlaycallError
from playcall.core.logs import log
from playcall.store.keyring import Keyring
from playcall.store.live import MAX_BACKLOG, Live, LiveEvent

CHANNEL = "playcall"
_PART = 7900
"""A notification holds less than 8,000 bytes."""
_PAUSE = 0.01
"""Seconds between batches, since PostgreSQL commits notifying transactions one at a time."""
_RENEW = 15
"""Seconds after which a process says again what it wants."""
_KEPT = 1
"""Unwanted events wait at least this many seconds, as a subscription to them may be on its way."""
_NOTIFY = f"SELECT pg_notify('{CHANNEL}', part) FROM unnest(%s::text[]) AS part"

Connection = psycopg.AsyncConnection[Any]
Events = list[tuple[str, LiveEvent]]


class _Batch(msgspec.Struct, omit_defaults=True):
    events: Events = []
    wants: set[str] = set()
    hello: bool = False
    """The sender has just connected, and does not know what the others want."""


class Relay:
    def __init__(self, live: Live, keys: Keyring, settings: Mapping[str, Any]) -> None:
        self._live, self._keys, self._settings = live, keys, settings
        self._name = secrets.token_hex(8)
        self._batch, self._due = _Batch(), asyncio.Event()
        self._wanted: dict[str, float] = {}
        self._unwanted: list[defaultdict[str, Events]] = [defaultdict(list), defaultdict(list)]
        self._listening, self._closing = asyncio.Event(), False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """What was published just before the end is still sent, which `playcall deploy` relies on."""
        sending = asyncio.create_task(self._connected(self._send))
        tasks = [sending, *map(asyncio.create_task, (self._connected(self._listen), self._age()))]
        self._live.relay = self
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(5):
                    await self._listening.wait()
            yield
        finally:
            self._live.relay, self._closing = None, True
            self._due.set()
            await asyncio.wait([sending], timeout=2)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def pass_on(self, topic: str, event: LiveEvent) -> None:
        if not (topic.startswith("~") or event.type == "hold" or topic in self._wanted):
            self._unwanted[0][topic].append((topic, event))
        elif len(self._batch.events) < MAX_BACKLOG:
            self._batch.events.append((topic, event))
            self._due.set()

    def want(self, *topics: str) -> None:
        if topics:
            self._batch.wants.update(topics)
            self._due.set()

    async def _connected(self, use: Callable[[Connection], Awaitable[None]]) -> None:
        while not self._closing or self._batch.events:
            try:
                async with await Connection.connect(autocommit=True, **self._settings) as connection:
                    await use(connection)
                return
            except psycopg.Error:
                await asyncio.sleep(0.25)

    async def _send(self, connection: Connection) -> None:
        await connection.execute("SET synchronous_commit = off")
        while True:
            await self._due.wait()
            self._due.clear()
            batch, self._batch, last = self._batch, _Batch(), self._closing
            try:
                await connection.execute(_NOTIFY, [self._parts(batch)])
            except psycopg.Error:  # A connection that died while idle fails only now.
                self._batch.events[:0] = batch.events
                self._batch.hello |= batch.hello
                self.want(*batch.wants)
                self._due.set()
                raise
            if last:
                return
            await asyncio.sleep(_PAUSE)

    def _parts(self, batch: _Batch) -> list[str]:
        """The parts of one transaction arrive together and in order. Each says how many are still to come."""
        sealed = self._keys.seal(msgspec.json.encode(batch), CHANNEL)
        text = binascii.b2a_base64(sealed, newline=False).decode()
        parts = [text[start : start + _PART] for start in range(0, len(text), _PART)]
        return [f"{self._name} {len(parts) - number} {part}" for number, part in enumerate(parts, 1)]

    async def _listen(self, connection: Connection) -> None:
        await connection.execute(f"LISTEN {CHANNEL}")
        self._listening.set()
        self._batch.hello = True
        self._due.set()
        parts: list[str] = []
        async for notice in connection.notifies():
            if notice.payload.startswith(self._name):
                continue
            try:
                _, to_come, part = notice.payload.split(" ")
                parts.append(part)
                if to_come == "0":
                    text, parts = "".join(parts), []
                    opened = self._keys.open(binascii.a2b_base64(text), CHANNEL)
                    self._take(msgspec.json.decode(opened, type=_Batch))
            except (PlaycallError, ValueError, msgspec.DecodeError) as error:
                log.warning("live events cannot be read", error=type(error).__name__)

    def _take(self, batch: _Batch) -> None:
        if batch.hello:
            self.want(*self._live.subscribed)
        for topic in batch.wants:
            self._wanted[topic] = time.monotonic()
            for kept in reversed(self._unwanted):
                for _, event in kept.pop(topic, ()):
                    self.pass_on(topic, event)
        for topic, event in batch.events:
            try:
                self._live.deliver(topic, event)
            except Exception:
                log.exception("a listener failed")

    async def _age(self) -> None:
        while True:
            for _ in range(_RENEW // _KEPT):
                await asyncio.sleep(_KEPT)
                self._unwanted = [defaultdict(list), self._unwanted[0]]
            self.want(*self._live.subscribed)
            stale = time.monotonic() - 2 * _RENEW
            self._wanted = {topic: at for topic, at in self._wanted.items() if at > stale}
