"""Hands the outbox's events to their channels, in order and with retries. Any number of workers may do so."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from playcall.channels.protocol import Channel, NotDelivered, Outgoing
from playcall.channels.registry import open_channel
from playcall.core.errors import SetupError, Unavailable
from playcall.core.journal import EventKind
from playcall.core.logs import log
from playcall.core.open_once import OpenOnce
from playcall.engine.records.requests import Reply
from playcall.engine.tickets.changes import TicketChange
from playcall.playbooks.definitions.channel import REPLIED, UNASKED, StoredChannel
from playcall.store import outbox
from playcall.store.journal import journal
from playcall.store.outbox import OUTBOX, Delivery
from playcall.store.releases import Releases
from playcall.store.store import Store

TIMEOUT = 15
LEASE = 2 * TIMEOUT
MAX_AT_ONCE = 64
MAX_PAUSE = 3600
_RECHECK = 5
"""Seconds after which an idle sender reads the store anyway, since live events can be lost."""


class OutboxSender:
    def __init__(self, store: Store, releases: Releases, environ: Mapping[str, str]) -> None:
        self._store, self._releases, self._environ = store, releases, environ
        self._channels = OpenOnce[Channel]()
        self._wake = asyncio.Event()
        self._stopping = False
        self._sending: dict[asyncio.Task[None], Delivery] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The loop is stopped and not cancelled, since rows that it was just taking would stay leased."""
        sending = asyncio.create_task(self._run())
        try:
            yield
        finally:
            self._stopping = True
            self._wake.set()
            await sending

    async def _run(self) -> None:
        with self._store.live.listen(OUTBOX, lambda _: self._wake.set()):
            async with aclosing(self._channels), asyncio.TaskGroup() as group:
                while not self._stopping:
                    self._wake.clear()
                    try:
                        pause = await self._start_due(group)
                    except Exception:
                        log.exception("outbox cannot be read")
                        pause = _RECHECK
                    with suppress(TimeoutError):
                        async with asyncio.timeout(pause):
                            await self._wake.wait()
                unfinished = [delivery for task, delivery in self._sending.items() if task.cancel()]
        with suppress(Unavailable):  # Their leases run out instead.
            for delivery in unfinished:
                await self._store.write(outbox.failed, delivery, "The worker stopped.", time.time())

    async def _start_due(self, group: asyncio.TaskGroup) -> float:
        """Returns the seconds until there may be more to do."""
        room = MAX_AT_ONCE - len(self._sending)
        if not room or (due := await self._store.read(outbox.next_due)) is None:
            return _RECHECK
        if due > time.time():
            return min(due - time.time(), _RECHECK)
        taken = await self._store.write(outbox.take, room, LEASE)
        for delivery in taken:
            task = group.create_task(self._deliver(delivery))
            self._sending[task] = delivery
            task.add_done_callback(self._ended)
        return 0 if taken else 0.05

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._sending[task]
        self._wake.set()

    async def _deliver(self, delivery: Delivery) -> None:
        try:
            release = await self._releases.get(delivery.release)
            name, channel = outbox.channels_by_hook(release.agent.notify, release.channels)[delivery.hook]
            after = delivery.sequence - 1
            (entry,) = await self._store.read(journal.entries, delivery.conversation, after=after, limit=1)
            try:
                if entry.body is not None:  # Otherwise the conversation has been erased.
                    await self._send(channel, _outgoing(delivery, entry))
            except NotDelivered as failure:
                problem = f"channels/{name}: {failure}" if name else str(failure)
                await self._postpone(delivery, channel, problem, failure.retry_after or 0)
            else:
                await self._store.write(outbox.done, delivery)
        except Exception:  # The lease runs out, and the delivery is tried again.
            log.exception("webhook broke", conversation=delivery.conversation)

    async def _send(self, stored: StoredChannel, outgoing: Outgoing) -> None:
        """Releases that define a channel alike share its connections."""
        try:
            async with asyncio.timeout(TIMEOUT):
                channel = await self._channels.get(
                    stored.model_dump_json(), lambda: asyncio.to_thread(open_channel, stored, self._environ)
                )
                await channel.send(outgoing)
        except NotDelivered:
            raise
        except SetupError as error:
            raise NotDelivered(str(error)) from None
        except TimeoutError:
            raise NotDelivered("No answer: TimeoutError.") from None
        except Exception as error:  # Its text is left out, since it may quote a secret or a message.
            raise NotDelivered(f"The channel failed with {type(error).__name__}.") from None

    async def _postpone(
        self, delivery: Delivery, channel: StoredChannel, problem: str, at_least: float
    ) -> None:
        backoff = channel.retry_after * 2 ** min(delivery.attempts - 1, 32)
        again_at = time.time() + min(max(backoff, at_least), max(MAX_PAUSE, channel.retry_after))
        given_up = again_at > delivery.queued_at + channel.give_up_after
        (log.error if given_up else log.warning)(
            "webhook given up" if given_up else "webhook failed",
            conversation=delivery.conversation,
            hook=delivery.hook,
            attempt=delivery.attempts,
            problem=problem,
        )
        await self._store.write(outbox.failed, delivery, problem, None if given_up else again_at)


def _outgoing(delivery: Delivery, entry: journal.JournalEntry) -> Outgoing:
    envelope, reply = entry.envelope, None
    data: dict[str, Any] = {"conversation": envelope.conversation, "cursor": envelope.sequence}
    if delivery.event in (UNASKED, REPLIED):
        reply = entry.read(Reply)
        data |= {"turn": reply.id, "state": reply.state, "owner": reply.owner}
        data |= {"messages": reply.messages, "tool_call": reply.tool_call}
    elif delivery.event == EventKind.ENDED:
        data |= {"state": entry.read(dict)["state"]}
    else:
        data |= {"actor": envelope.actor, **msgspec.structs.asdict(entry.read(TicketChange))}
    return Outgoing(
        id=f"msg_{envelope.hash[:32]}",
        conversation=envelope.conversation,
        event=delivery.event,
        time=datetime.fromtimestamp(envelope.time / 1000, UTC),
        messages=reply.messages if reply else (),
        parameters=reply.parameters if reply else {},
        data=_with_defaults(data),
    )


def _with_defaults(value: Any) -> Any:
    """Records leave out their defaults, which a receiver cannot know."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {key: _with_defaults(item) for key, item in value.items()}
    return [_with_defaults(item) for item in value] if isinstance(value, tuple) else value
